"""Find held-out graphs among those that an encoder was pre-trained on, whatever their ids there."""

from dataclasses import dataclass

import numpy as np

from hetvec.errors import InputError
from hetvec.graph.graph import Columns, Graph
from hetvec.graph.subtrees import shapes
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.members import keeping


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The `rows` of a set's graphs. Each is known by its largest connected component."""

    members: Graph
    groups: Groups
    rows: np.ndarray

    @property
    def graphs(self) -> Graph:
        return keeping(self.members, np.isin(self.groups.owners, self.rows))

    def allowed_in(self, seen: Graph) -> tuple[np.ndarray, list[str]]:
        """Which nodes of `seen` lie in no copy of a held-out graph, and what had to go."""
        is_held = np.isin(self.groups.owners, self.rows)
        shared = seen.nodes.keys() & self.members.nodes.keys()
        if not is_held.any() or not shared:
            return np.ones(seen.num_nodes, bool), []

        def telling(label: str, columns: Columns) -> Columns:
            if label not in shared:
                return {}
            both = seen.nodes[label].properties, self.members.nodes[label].properties
            types = [{name: column.type for name, column in own.items()} for own in both]
            return {
                name: x for name, x in columns.items() if types[0].get(name) == types[1].get(name)
            }

        held = self.graphs
        pieces = Groups.components(held)
        by_size = np.argsort(pieces.sizes[pieces.owners], kind="stable")
        largest = dict(
            zip(self.groups.owners[is_held][by_size], pieces.owners[by_size], strict=True)
        )
        wanted = shapes(held, pieces.owners, len(pieces.sizes), telling)[list(largest.values())]

        # Nodes that stood for whole graphs would join their members into other shapes.
        is_member = np.repeat(
            [x in shared for x in seen.nodes], list(map(len, seen.nodes.values()))
        )
        bare = keeping(seen, is_member)
        pieces = Groups.components(bare)
        is_copy = np.isin(shapes(bare, pieces.owners, len(pieces.sizes), telling), wanted)
        keep = np.ones(seen.num_nodes, bool)
        keep[is_member] = ~is_copy[pieces.owners]
        if is_copy.all():
            raise InputError(
                "Every graph that the encoder saw is a copy of a held-out one, so no score from it "
                "would be honest. Pre-train on other graphs, or leave out --pretrained."
            )
        return keep, [f"{is_copy.sum():,} held-out graphs"] if is_copy.any() else []
