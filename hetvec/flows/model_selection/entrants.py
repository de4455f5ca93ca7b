"""Which fits `compare` makes: each method with its own settings, from scratch and pre-trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hetvec.errors import SettingsError, unknown
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.pretraining import encoder_folder
from hetvec.models import registry
from hetvec.models.factorization import enhancement
from hetvec.models.training.stored import network_in

# Beside the task's own method: other ways to read a graph that need no torch, and take seconds.
_FOR_CLASSES = ("label-propagation", "metapath2vec", "prone")
_FOR_LINKS = ("metapath2vec", "prone")


@dataclass(frozen=True)
class Entrant:
    """`scratch` names the entrant that this one would be without its pre-training."""

    spec: TrainSpec
    scratch: str | None = None


def entrants(
    task: TrainSpec, methods: Sequence[str], settings: Mapping[str, Any], pretrained: str | None
) -> dict[str, Entrant]:
    """By the name that the table shows. What is wrong with any of them is refused here."""
    network = network_in(encoder_folder(pretrained)) if pretrained else None
    others = [network] if network else _FOR_CLASSES if task.classify else _FOR_LINKS
    found: dict[str, Entrant] = {}
    known: set[str] = set()
    for name in methods or [task.method_name, *others]:
        spec, keys = _configured(task, name, settings)
        known |= keys
        if spec.settings.get("pretraining"):
            plain = {**spec.settings, "pretraining": None}
            scratch = f"{name} from scratch"
            found[name] = Entrant(spec, scratch)
            found[scratch] = Entrant(spec.model_copy(update={"settings": plain}))
        else:
            found[name] = Entrant(spec)
        if name == network:
            tuned = spec.model_copy(update={"pretrained": pretrained})
            found[f"{name} from {pretrained}"] = Entrant(tuned, name)
    if strays := sorted(settings.keys() - known):
        raise SettingsError(unknown("setting", strays[0], known))
    if network and network not in found:
        raise SettingsError(
            f"None of these methods can be fine-tuned from {pretrained!r}. Add {network} to them."
        )
    return found


def _configured(
    task: TrainSpec, name: str, settings: Mapping[str, Any]
) -> tuple[TrainSpec, set[str]]:
    """The method with the settings that are meant for it, and every key that could be."""
    given = {key.removeprefix(f"{name}."): x for key, x in settings.items() if "." in key}
    given = {key: x for key, x in settings.items() if "." not in key} | given
    spec = task.model_copy(update={"method": name})
    fields = set(dict(spec.create().config))
    if "encoder" in fields & given.keys():
        # An objective also has the settings of its encoder.
        chosen = spec.model_copy(update={"settings": {"encoder": given["encoder"]}})
        fields = set(dict(chosen.create().config))
    if enhancement.offers_option(registry.lookup(name)):
        fields.add(enhancement.SETTING)
    spec = spec.model_copy(update={"settings": {x: given[x] for x in given if x in fields}})
    spec.create()
    return spec, fields | {f"{name}.{field}" for field in fields}
