"""Small awkward graphs, and their weighted walks enumerated one by one."""

from hypothesis import strategies as st

from hetvec.models.paths.steps import Step
from tests.graphs import make_graph

SIZE = 4
_ROW = st.integers(0, SIZE - 1)
_PAIRS = st.lists(st.tuples(_ROW, _ROW), min_size=3, max_size=10)
GRAPHS = st.fixed_dictionaries(dict.fromkeys(["A.R.A", "A.S.B", "B.T.A", "B.U.B"], _PAIRS)).map(
    lambda edges: make_graph({"A": SIZE, "B": SIZE}, edges)
)
NODES = st.tuples(st.sampled_from("AB"), _ROW)


def walks(graph, start, length=3):
    """Every walk from a (label, row) as (steps, nodes, weight)."""
    moves = []
    for relation, edges in graph.edges.items():
        pairs = {
            ((relation.source, source), (relation.target, target))
            for source, target in zip(edges.source.tolist(), edges.target.tolist(), strict=True)
        }
        pairs = {(a, b) for a, b in pairs if a != b}
        for a, b in pairs:
            weight = (sum(x == a for x, _ in pairs) * sum(y == b for _, y in pairs)) ** -0.5
            moves += [(a, Step(relation, True), b, weight), (b, Step(relation, False), a, weight)]
    level = [((), (start,), 1.0)]
    for _ in range(length):
        level = [
            ((*steps, step), (*nodes, b), total * weight)
            for steps, nodes, total in level
            for a, step, b, weight in moves
            if a == nodes[-1]
        ]
        yield from level
