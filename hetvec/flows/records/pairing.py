"""What every question about records starts from: the join, its records, and pairs as columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.flows.records.record_specs import PairSpec
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import node_keys
from hetvec.graph.merging import leaders, redirected
from hetvec.graph.naming import node_names
from hetvec.tasks.candidates import pair_columns
from hetvec.tasks.records.counts import Records
from hetvec.tasks.records.joins import Join, find_join, joins_between


@dataclass(frozen=True, eq=False)
class Pairing:
    """One join of a graph. The records of merged nodes are counted for their leader."""

    graph: Graph
    join: Join
    merge: Mapping[str, str]

    @staticmethod
    def of(graph: Graph, spec: PairSpec, merge: Mapping[str, str]) -> Pairing:
        join = find_join(graph, spec.source, spec.target, spec.through, spec.via)
        return Pairing(graph, join, merge)

    @cached_property
    def records(self) -> Records:
        return Records.of(redirected(self.graph, self._leading), self.join)

    @cached_property
    def keys(self) -> np.ndarray:
        return node_keys(self.graph, self.join.through)

    @property
    def mirrored(self) -> bool:
        """Whether each pair is there both ways."""
        return self.join.to_source == self.join.to_target

    def counted_as(self, label: str, rows: np.ndarray) -> np.ndarray:
        return self._leading[label][rows] if label in self._leading else rows

    def names(self, label: str, rows: np.ndarray) -> pa.Array:
        """A merged node goes by the value that it was merged by."""
        nodes = self.graph.nodes[label].take(rows)
        names = node_names(nodes)
        if label not in self.merge:
            return names
        values = nodes.properties[self.merge[label]].cast(names.type)
        return pc.if_else(pc.not_equal(values, "").fill_null(False), values, names)

    def columns(self, source: np.ndarray, target: np.ndarray) -> dict[str, pa.Array]:
        return pair_columns(self.graph, (self.join.source, self.join.target), source, target)

    def merged_columns(self, source: np.ndarray, target: np.ndarray) -> dict[str, pa.Array]:
        """For each merged end, what the id stands for."""
        return {
            f"{end}_merged": self.names(label, rows)
            for end, rows in (("source", source), ("target", target))
            if (label := getattr(self.join, end)) in self.merge
        }

    def named(self, source: np.ndarray, target: np.ndarray) -> list[tuple[str, str]]:
        ends = self.names(self.join.source, source), self.names(self.join.target, target)
        return list(zip(*(names.to_pylist() for names in ends), strict=True))

    def remarks(self, spec: PairSpec) -> list[str]:
        """What was counted, a sentence to a line."""
        join, records = self.join, self.records
        lines = [f"Counted {records.total:,} {join.through} records along {join}."]
        joins = [] if spec.through else joins_between(self.graph, join.source, join.target)
        if others := [each.through for each in joins[1:]]:
            lines.append(f"--through {' or '.join(others)} would join them too.")
        if outsize := records.outsize.total:
            lines.append(
                f"Records too large to list every pair of: {outsize:,}. Every count includes "
                "them, but the other records choose which pairs are listed."
            )
        return lines

    @cached_property
    def _leading(self) -> dict[str, np.ndarray]:
        return leaders(self.graph, self.merge)
