"""A graph as training reads it: whole or in sampled parts, with its inputs on a device."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hetvec.errors import RunError
from hetvec.graph.graph import Graph
from hetvec.models.adjacency import edge_weights
from hetvec.models.base import Compute
from hetvec.models.device import Device, resolve_device
from hetvec.models.distributed.fitting import infer_on_workers
from hetvec.models.distributed.team import ALONE, Team
from hetvec.models.gnn.inference import Project, infer
from hetvec.models.gnn.messages import MessageGraph, Part, Schema
from hetvec.models.gnn.neighbours import Ladies, NeighbourSampler
from hetvec.models.gnn.plan import Plan, plan_layers
from hetvec.models.gnn.sampling import HGSampler, with_inherited_times
from hetvec.models.training.inputs import Inputs, has_edges
from hetvec.models.training.memory import LARGEST_CPU_STEP, full_step_memory
from hetvec.models.training.model import NodeModel
from hetvec.models.training.settings import TrainingSettings
from hetvec.models.training.tables import Rows, SparseTable, dense_rows

_SMALLEST_BATCH = 2


@dataclass
class Batching:
    sampled: bool
    size: int
    out_of_memory: int = 0


class Feed:
    inputs: Inputs
    whole: Part
    _last_plan: tuple[np.ndarray, Plan] | None = None

    def __init__(self, graph: Graph, settings: TrainingSettings, compute: Compute) -> None:
        """Choose the device and the batching. `load` must follow."""
        self.graph, self.settings, self.schema = graph, settings, Schema.of(graph)
        self.compute, self.team = compute, ALONE
        stay = compute.deterministic and compute.device == "auto"
        self.device = resolve_device("cpu" if stay else compute.device)
        fused = self.device.triton or not self.device.is_cuda
        fits = full_step_memory(graph, settings, fused) <= self._room()
        sampled = {"auto": not fits, "always": True, "never": False}[settings.sampling]
        self.batching = Batching(sampled, settings.batch_size)
        self.with_structure = True

    def load(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._place_tables()
        self.rewire(self.graph)

    def join(self, team: Team, device: Device) -> None:
        """Make the copy that a worker has received ready for use."""
        self.team, self.device = team, device
        self._place_tables()
        self._sampler = self._new_sampler()

    def __getstate__(self) -> dict[str, Any]:
        """What is sent to workers: arrays, which they share, and no tensors, which each copies."""
        local = "_tables", "_sampler", "_last_plan"
        return {name: x for name, x in vars(self).items() if name not in local}

    @property
    def needs_workers(self) -> bool:
        """Whether workers were asked for, and this process is not one of them."""
        return self.compute.workers > self.team.size

    def rewire(self, graph: Graph) -> None:
        """Take other edges among the same nodes."""
        self.graph = graph
        weight = _weights(graph, getattr(self.settings, "weight", ""))
        attributes = self.inputs.edges.attributes(graph) if self.inputs.edges else None
        messages = MessageGraph.from_graph(graph, self.inputs.times, weight, attributes)
        # Nodes inherit their times once, so that samples and the full graph agree on them.
        self.whole = Part(np.arange(graph.num_nodes), with_inherited_times(messages))
        self._sampler, self._last_plan = self._new_sampler(), None

    def _new_sampler(self) -> HGSampler | Ladies | NeighbourSampler:
        messages, layers, fanout = self.whole.messages, self.settings.layers, self.settings.fanout
        if self.settings.sampler == "neighbours":
            return NeighbourSampler(messages, (*fanout, *[fanout[-1]] * layers)[:layers])
        width = 2 * self.batching.size
        if self.settings.sampler == "ladies":
            return Ladies(messages, width, layers)
        return HGSampler(messages, width, depth=layers + 1)

    @property
    def has_both(self) -> bool:
        """Whether there are structural vectors, and properties to go by without them."""
        widths = self.inputs.attribute_widths
        wider = any(table.shape[1] > widths[label] for label, table in self.inputs.tables.items())
        return wider and any(widths.values())

    @property
    def placed(self) -> np.ndarray:
        """The nodes of which anything is known: an edge, or properties."""
        described = np.array(list(self.inputs.attribute_widths.values())) > 0
        return has_edges(self.graph) | described[self.whole.messages.labels]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device.name)

    def around(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        """The part that a step on these `seeds` reads: a sample, unless it takes the full graph."""
        if not self.batching.sampled:
            return self.whole
        if not isinstance(self._sampler, NeighbourSampler):
            self._sampler.width = 2 * self.batching.size
        return self._sampler.sample(seeds, rng)

    def planned(self, wanted: np.ndarray, rng: np.random.Generator) -> tuple[Part, Plan]:
        """The part around the `wanted` nodes, and the plan for their vectors."""
        part = self.around(wanted, rng)
        if self.batching.sampled:
            return part, self.plan(part.messages, part.local(wanted))
        # On the full graph, many losses want the same nodes in every step.
        if self._last_plan is None or not np.array_equal(self._last_plan[0], wanted):
            self._last_plan = wanted, self.plan(part.messages, wanted).to(self.device.name)
        return part, self._last_plan[1]

    def plan(self, messages: MessageGraph, wanted: np.ndarray) -> Plan:
        return plan_layers(messages, self.settings.layers, wanted)

    def rows(self, nodes: np.ndarray, blind: np.ndarray | None = None) -> list[Rows]:
        """The input rows of `nodes`, which come grouped by label, as one matrix for each label.

        Nodes that the boolean array `blind` marks get zeros for a structural vector. Unless
        `with_structure`, rows stop short of it.
        """
        labels = self.whole.messages.labels[nodes]
        ends = np.searchsorted(labels, np.arange(len(self._tables) + 1))
        parts = []
        for label, table, start, stop in zip(
            self.graph.nodes, self._tables, ends[:-1], ends[1:], strict=True
        ):
            own = nodes[start:stop] - self.graph.offsets[label]
            described = self.inputs.attribute_widths[label]
            width = self.inputs.tables[label].shape[1] if self.with_structure else described
            hidden = None if blind is None else (described, blind[start:stop])
            take = table.rows if isinstance(table, SparseTable) else partial(dense_rows, table)
            parts.append(take(own, width, self.device.name, hidden))
        return parts

    def encode(self, model: NodeModel, part: Part, plan: Plan) -> Tensor:
        """The vectors that a plan on the part wants."""
        x = self.projector(model)(part.nodes[plan.inputs])
        return model.network(x, plan.to(self.device.name))

    def projector(self, model: NodeModel) -> Project:
        return lambda nodes: model.project(self.rows(nodes))

    def infer(self, model: NodeModel, nodes: np.ndarray | None = None) -> np.ndarray:
        """Exact vectors on the whole graph, for `nodes` or for all."""
        if self.needs_workers:
            return infer_on_workers(self, model, nodes)
        project = self.projector(model)
        return infer(model.network, self.whole.messages, project, nodes, team=self.team)

    def shrink(self) -> None:
        """After running out of memory: leave the full graph for batches, or halve those."""
        batching = self.batching
        if batching.size < 2 * _SMALLEST_BATCH or self.settings.sampling == "never":
            raise RunError(
                f"Training ran out of memory on {self.device.description}. Lower the setting dim "
                "or layers, leave sampling at auto, or choose another device."
            )
        batching.size //= 2 if batching.sampled else 1
        batching.sampled, self._last_plan = True, None
        batching.out_of_memory += 1
        torch.cuda.empty_cache()

    def report(self) -> dict[str, Any]:
        batching = self.batching
        return {
            "device": self.device.description,
            "batch_size": batching.size if batching.sampled else "full graph",
            "out_of_memory": batching.out_of_memory,
        }

    def _place_tables(self) -> None:
        tables = self.inputs.tables.values()
        size = sum(table.nbytes for table in tables if isinstance(table, np.ndarray))
        home = self.device.name if size <= self._room() / 2 else "cpu"
        self._tables = [
            torch.from_numpy(x).to(home) if isinstance(x, np.ndarray) else SparseTable(x)
            for x in tables
        ]

    def _room(self) -> int:
        if not self.device.is_cuda:
            return LARGEST_CPU_STEP
        return torch.cuda.mem_get_info(self.device.name)[0] // 2


def _weights(graph: Graph, name: str) -> np.ndarray | None:
    """Every edge's weight, relation after relation, or None if no relation has any."""
    weights = {relation: edge_weights(graph, relation, name) for relation in graph.edges}
    if not any(map(len, weights.values())):
        return None
    return np.concatenate(
        [x if len(x) else np.ones(len(graph.edges[k]), np.float32) for k, x in weights.items()]
    )


def is_out_of_memory(error: Exception) -> bool:
    # torch's CPU allocator raises a plain RuntimeError.
    refused = "DefaultCPUAllocator" in str(error)
    return refused or isinstance(error, torch.OutOfMemoryError | MemoryError)
