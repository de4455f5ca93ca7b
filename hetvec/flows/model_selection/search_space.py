"""Which settings `tune` varies, and how it draws their values."""

from collections.abc import Mapping
from typing import Any

import optuna

from hetvec.errors import SettingsError
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.models.training.settings import ModelSettings

# For each setting a list of values, or a tuple of the lowest and the highest.
Space = Mapping[str, list[Any] | tuple[float, float]]

# A setting means the same in every method that has it.
_DEPTHS = ("layers", "length")
_SIZES = ("dim", "window", "negatives", "walk_length", "metapaths")
_RATES = ("learning_rate", "weight_decay", "penalty")
_SHARES = ("dropout", "node_dropout", "damping")


def with_settings(spec: TrainSpec, settings: Mapping[str, Any]) -> TrainSpec:
    return spec.model_copy(update={"settings": {**spec.settings, **settings}})


def default_space(spec: TrainSpec) -> Space:
    """Values around the method's defaults, for what neither the user nor an encoder has fixed."""
    fixed = {*spec.settings, *(ModelSettings.model_fields if spec.pretrained else ())}
    space = {}
    for name, default in spec.create().config:
        values = [value for value in _around(name, default) if _is_valid(spec, name, value)]
        if name not in fixed and len(values) > 1:
            space[name] = values
    if not space:
        raise SettingsError(f"Nothing of {spec.method_name} is left to vary. Add --search.")
    return space


def check_space(spec: TrainSpec, space: Space) -> None:
    for name, values in space.items():
        if name in spec.settings:
            raise SettingsError(f"{name} is both set and searched. Leave one of them out.")
        if not _is_range(values) and not (isinstance(values, list) and values):
            raise SettingsError(
                f"Cannot search {name} over {values!r}. Give a list such as [32, 64], "
                "or a range from low to high such as 0.001..0.01."
            )
        for value in values:
            with_settings(spec, {name: value}).create()


def suggest(trial: optuna.Trial, space: Space) -> dict[str, Any]:
    """A range that spans a factor of ten is drawn on a logarithmic scale."""
    settings = {}
    for name, values in space.items():
        if isinstance(values, list):
            settings[name] = values[trial.suggest_int(name, 0, len(values) - 1)]
            continue
        low, high = values
        log = 0 < 10 * low <= high
        if isinstance(low, int) and isinstance(high, int):
            settings[name] = trial.suggest_int(name, low, high, log=log)
        else:
            rounded = float(f"{trial.suggest_float(name, low, high, log=log):.3g}")
            settings[name] = min(max(rounded, low), high)
    return settings


def _around(name: str, default: Any) -> list[Any]:
    if not isinstance(default, int | float):
        return []
    if name in _DEPTHS:
        return [default - 1, default, default + 1]
    if name in _SIZES:
        return [default // 2, default, default * 2]
    if name in _RATES:
        return sorted({default * factor for factor in (0.25, 0.5, 1, 2, 4)})
    return sorted({0, 0.1, 0.3, 0.5, 0.7, default}) if name in _SHARES else []


def _is_valid(spec: TrainSpec, name: str, value: Any) -> bool:
    try:
        with_settings(spec, {name: value}).create()
    except SettingsError:
        return False
    return True


def _is_range(values: Any) -> bool:
    is_pair = isinstance(values, tuple) and len(values) == 2
    return is_pair and all(type(end) in (int, float) for end in values) and values[0] < values[1]
