"""`pretrain`: train an encoder without labels, and store it under a name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hetvec.connectors.database.selection import Selection
from hetvec.errors import InputError
from hetvec.flows.pretrain_spec import PretrainSpec
from hetvec.flows.resources import check_memory
from hetvec.flows.source import GraphSource, read_source, selection_for
from hetvec.flows.steps import run_step
from hetvec.flows.store import disk
from hetvec.flows.store.pruning import pruned_run
from hetvec.flows.store.record import RunRecord
from hetvec.flows.store.run import Run
from hetvec.graph.graph import Graph
from hetvec.graph.union import side_by_side
from hetvec.models import registry
from hetvec.models.base import Compute
from hetvec.models.device import resolve_device
from hetvec.models.training.stored import encoders, encoders_root, find_encoder, network_in
from hetvec.tasks import scope

if TYPE_CHECKING:
    from hetvec.connectors.database.connection import Connection


@dataclass(frozen=True)
class Pretrained:
    """The run's record, and the folder of the stored encoder."""

    record: RunRecord
    folder: Path

    def __str__(self) -> str:
        record = self.record
        size, losses = record.counts["pretrained_on"], record.reports["fit"]["losses"]
        return (
            f"Pre-trained on {size['nodes']:,} nodes and {size['edges']:,} edges in "
            f"{record.timings['fit']:.0f} s on {record.devices['fit']}. "
            f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.\n"
            f"Stored as {record.name!r} in {self.folder}."
        )


def pretrain(
    objective: str = "gpt-gnn",
    graph: GraphSource | list[GraphSource] = None,
    *,
    name: str,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    select: Selection | None = None,
    connection: Connection = None,
    **options: Any,
) -> Pretrained:
    """Pre-train on `graph`, on a list of graphs side by side, or else on the database.

    The encoder replaces any other of that `name`.
    `options` are the other fields of `PretrainSpec`, such as `encoder`, `before` and `workers`.
    """
    settings = dict(settings or {})
    deterministic = bool(settings.pop("deterministic", False))
    values = {"objective": objective, "name": name, "settings": settings, **options}
    spec = registry.validated(PretrainSpec, values, "pre-training option")
    graphs = (graph or [None]) if isinstance(graph, list) else [graph]
    select = selection_for(graphs[0], select)
    config = {
        "spec": spec.recorded(),
        "deterministic": deterministic,
        "select": select.model_dump(mode="json", exclude_defaults=True),
    }
    resolve_device(device)
    if spec.pretrained:
        encoder_folder(spec.pretrained)
    with pruned_run(
        "pretrain", method=objective, config=config, seed=seed, name=name, workers=spec.workers
    ) as run:
        with run.step("extract"):
            found, origin = _read_all(graphs, connection, select)
            run.describe_graph(found, origin)
        run_step("fit", fit_encoder, run, found, device, resumable=False)
    return Pretrained(run.record, encoders_root() / name)


def fit_encoder(run: Run, graph: Graph, compute: Compute) -> None:
    """Pre-train as the run's spec says. An earlier encoder of its name stays until the end."""
    spec = PretrainSpec.model_validate(run.record.config["spec"])
    method, part = spec.create(compute), _scoped(graph, spec)
    check_memory(method, part)
    with disk.sealing(encoders_root() / spec.name) as draft:
        report = method.pretrain(part, draft)
    counts = {"pretrained_on": {"nodes": part.num_nodes, "edges": part.num_edges}}
    run.update(counts=counts, reports={"fit": dict(report)})


def encoder_folder(name: str) -> Path:
    """Where the encoder of this name is stored, once it is known to be whole."""
    folder = find_encoder(name)
    disk.verify(folder)
    return folder


def encoder_of(name: str) -> str | None:
    """The method that fine-tunes the encoder of this name, or None if none is stored yet."""
    return network_in(encoders_root() / name) if name in encoders() else None


def _read_all(
    graphs: Sequence[GraphSource], connection: Connection, select: Selection
) -> tuple[Graph, str]:
    found, origins = zip(*(read_source(each, connection, select) for each in graphs), strict=True)
    return side_by_side(found), " and ".join(origins)


def _scoped(graph: Graph, spec: PretrainSpec) -> Graph:
    part = graph
    if spec.outside:
        part = scope.in_fields(part, spec.outside, inside=False)
    if spec.within:
        part = scope.in_fields(part, spec.within, inside=True)
    if spec.before is not None:
        part = scope.earlier(part, spec.before)
    if graph.num_edges and not part.num_edges:
        raise InputError("No edge is left to pre-train on. Widen --before, --within or --outside.")
    return part
