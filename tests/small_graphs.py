"""Generated graphs of many small components."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from hetvec.graph.graph import Edges, Graph, Nodes, Relation
from tests.graphs import make_graph

BOND = Relation("Atom", "BOND", "Atom")


def molecules(count=120, seed=0):
    """Random trees with one N and one O each, which are bonded where `label` is "active".

    A bond's `weight` is 2 if it touches the N. Every three molecules share a `scaffold`.
    """
    rng, kinds, owners, bonds = np.random.default_rng(seed), [], [], []
    for row in range(count):
        size, first = int(rng.integers(9, 14)), len(kinds)
        parents = [int(rng.integers(max(0, atom - 3), atom)) for atom in range(1, size)]
        own, oxygen = ["C"] * size, int(rng.integers(4, size))
        own[oxygen], own[parents[oxygen - 1] if row % 2 else 0] = "O", "N"
        bonds += [(first + parent, first + atom) for atom, parent in enumerate(parents, 1)]
        kinds, owners = kinds + own, owners + [f"m{row}"] * size
    ends = np.array(bonds, np.int32)
    weights = pa.array(1.0 + (np.array(kinds)[ends] == "N").any(axis=1))
    atoms = Nodes(
        pa.array([f"a{row}" for row in range(len(kinds))]),
        {"graph": pa.array(owners), "label": pa.array(kinds)},
    )
    table = {
        "id": [f"m{row}" for row in range(count)],
        "label": ["active" if row % 2 else "inert" for row in range(count)],
        "scaffold": [f"s{row // 3}" for row in range(count)],
    }
    return Graph(
        {"Atom": atoms}, {BOND: Edges(*ends.T.copy(), {"weight": weights})}, pa.table(table)
    )


def stars_and_cliques(count):
    """Components of six nodes, whose `label` is their role: hub, leaf or peer."""
    star, clique = [(0, leaf) for leaf in range(1, 6)], list(combinations(range(6), 2))
    pairs = [np.array(clique if row % 2 else star) + 6 * row for row in range(count)]
    graph = make_graph({"Node": 6 * count}, {"Node.LINKED.Node": np.vstack(pairs)})
    roles = (["hub"] + ["leaf"] * 5 + ["peer"] * 6) * count
    graph.nodes["Node"].properties["label"] = pa.array(roles[: 6 * count])
    return graph
