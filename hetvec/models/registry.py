"""Every method by name. The CLI, config file, flow, dashboard and contract tests read this."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ValidationError

from hetvec.errors import SettingsError, unknown
from hetvec.models.base import (
    Builder,
    Classifier,
    Compute,
    Embedder,
    Encoder,
    Method,
    Objective,
    Ranker,
)
from hetvec.models.factorization import enhancement

_METHODS = {
    "attribute-masking": "sets.masking:AttributeMasking",
    "bine": "refinements.bine:Bine",
    "context-prediction": "sets.context:ContextPrediction",
    "ctdne": "walks.ctdne:Ctdne",
    "deepwalk": "walks.deepwalk:DeepWalk",
    "dgi": "pretraining.dgi:Dgi",
    "fastrp": "factorization.fastrp:FastRP",
    "gae": "pretraining.gae:Gae",
    "gat": "encoders.gat:Gat",
    "gcc": "gcc.method:Gcc",
    "gcn": "encoders.gcn:Gcn",
    "gin": "encoders.gin:Gin",
    "gpt-gnn": "pretraining.gpt_gnn:GptGnn",
    "grale": "grale.method:Grale",
    "grand": "encoders.grand:Grand",
    "graph-supervised": "sets.supervised:GraphSupervised",
    "graphsage": "encoders.graphsage:GraphSage",
    "graphsage-unsupervised": "pretraining.graphsage_unsupervised:GraphSageUnsupervised",
    "harp": "refinements.harp:Harp",
    "hgt": "training.hgt:Hgt",
    "hne": "refinements.hne:Hne",
    "hypergraph-spectral": "factorization.hypergraph:HypergraphSpectral",
    "label-propagation": "label_propagation.method:LabelPropagation",
    "line": "walks.line:Line",
    "metapath2vec": "walks.metapath2vec:Metapath2Vec",
    "monet": "refinements.monet:Monet",
    "mpnn": "encoders.mpnn:Mpnn",
    "multiplex": "refinements.multiplex:Multiplex",
    "netmf": "factorization.netmf:NetMF",
    "netsmf": "factorization.netsmf:NetSMF",
    "node2vec": "walks.node2vec:Node2Vec",
    "paths": "paths.method:Paths",
    "pprgo": "encoders.pprgo:PprGo",
    "prone": "factorization.prone:ProNE",
    "propagation": "propagation.method:Propagation",
    "pte": "walks.pte:Pte",
    "signed-spectral": "factorization.signed:SignedSpectral",
    "splitter": "refinements.splitter:Splitter",
    "struc2vec": "walks.struc2vec:Struc2Vec",
    "watch-your-step": "refinements.watch_your_step:WatchYourStep",
}
_KINDS = (Embedder, Encoder, Objective, Classifier, Builder, Ranker)

MethodT = TypeVar("MethodT", bound=Method)
ModelT = TypeVar("ModelT", bound=BaseModel)


def names(kind: type[Method] = Method) -> list[str]:
    """The methods of a kind."""
    return [name for name in _METHODS if issubclass(lookup(name), kind)]


def lookup(name: str) -> type[Method]:
    if name not in _METHODS:
        raise SettingsError(unknown("method", name, _METHODS))
    module, attribute = _METHODS[name].split(":")
    return getattr(import_module(f"hetvec.models.{module}"), attribute)


def create(
    name: str,
    kind: type[MethodT],
    settings: Mapping[str, Any] | None = None,
    compute: Compute | None = None,
) -> MethodT:
    """Configure a method, which must be of the given kind."""
    method = lookup(name)
    if not issubclass(method, kind):
        raise SettingsError(
            f"{name} is no {kind.__name__.lower()}. Choose one of: {', '.join(names(kind))}."
        )
    own, what, propagated = dict(settings or {}), f"{name} setting", False
    if kind in (Method, Embedder) and enhancement.offers_option(method):
        propagated = validated(enhancement.Option, own, what).spectral_propagation
        own.pop(enhancement.SETTING, None)
    made = method(validated(method.Config, own, what), compute or Compute())
    return cast(MethodT, enhancement.Propagated(cast(Embedder, made)) if propagated else made)


def validated(model: type[ModelT], values: Mapping[str, Any], what: str) -> ModelT:
    """Build a pydantic model from a user's values, with one plain line for each mistake."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"]))
            reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
            if problem["type"] == "extra_forbidden":
                known = model.model_fields if len(problem["loc"]) == 1 else None
                lines.append(unknown(what, where, known) if known else f"Unknown {what} {where!r}.")
            elif problem["type"] == "missing":
                lines.append(f"The {what} {where!r} is missing.")
            elif where:
                lines.append(f"Bad {what} {where} = {problem['input']!r}: {reason}.")
            else:
                lines.append(f"Bad {what}s: {reason}.")
        raise SettingsError("\n".join(lines)) from None


def methods() -> list[dict[str, Any]]:
    """Each method's name, kinds, summary and settings, as JSON values."""
    return [_describe(lookup(name)) for name in _METHODS]


def _describe(method: type[Method]) -> dict[str, Any]:
    configs = [method.Config] + [enhancement.Option] * enhancement.offers_option(method)
    return {
        "name": method.name,
        "kinds": [kind.__name__.lower() for kind in _KINDS if issubclass(method, kind)],
        "summary": (method.__doc__ or "").strip().partition("\n")[0],
        "settings": {
            name: {"default": defaults[name], "description": field.description}
            for config in configs
            for defaults in [config().model_dump(mode="json")]
            for name, field in config.model_fields.items()
        },
    }
