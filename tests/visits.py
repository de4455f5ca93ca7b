"""A graph of visits, whose entities are joined only through records."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from tests.graphs import make_graph

FIRST_DAY = date(2020, 1, 1)


def visits(count=1500, seed=0):
    """Each visit, one a day, has a diagnosis d and usually its symptom d and its substance d.

    Drugs 2d and 2d + 1 are the two brands of substance d. Every visit also names a symptom and a
    drug at random, the low rows most often. Only the last fifth of the visits name symptom 30,
    with diagnosis 0, and only the others symptom 31, with diagnosis 1.
    """
    rng, rows = np.random.default_rng(seed), np.arange(count)
    diagnosis, is_late = rng.integers(20, size=count), rows >= 0.8 * count

    def edges(own, size, *more):
        usual = np.column_stack([rows, own])[rng.random(count) < 0.8]
        stray = np.column_stack([rows, (size * rng.random(count) ** 3).astype(int)])
        return np.vstack([usual, stray, *more])

    new = [(row, 30) for row in rows[is_late & (diagnosis == 0)]]
    gone = [(row, 31) for row in rows[~is_late & (diagnosis == 1)]]
    graph = make_graph(
        {"Visit": count, "Diagnosis": 20, "Symptom": 32, "Drug": 60, "Outcome": 3, "Ward": 2},
        {
            "Visit.DIAGNOSED.Diagnosis": np.column_stack([rows, diagnosis]),
            "Visit.NOTED.Symptom": edges(
                diagnosis, 30, *(np.reshape(x, (-1, 2)) for x in (new, gone))
            ),
            "Drug.GIVEN_AT.Visit": edges(2 * diagnosis + rng.integers(2, size=count), 60)[:, ::-1],
        },
    )
    for label, nodes in graph.nodes.items():
        nodes.properties["name"] = pa.array([f"{label} {row}" for row in range(len(nodes))])
    graph.nodes["Visit"].properties["day"] = pa.array(
        [FIRST_DAY + timedelta(x) for x in range(count)]
    )
    graph.nodes["Drug"].properties["substance"] = pa.array(
        [f"substance {x // 2}" for x in range(60)]
    )
    return graph


def with_pairs(graph, name, pairs):
    """The graph with one more relation, such as "A.TYPE.B", of these (row, row) pairs."""
    [(relation, edges)] = make_graph({}, {name: pairs}).edges.items()
    return graph.with_edges(relation, edges)


def named_by(graph, kind):
    """For each visit, the set of the rows that the relation of this type joins it to."""
    [(relation, edges)] = [item for item in graph.edges.items() if item[0].type == kind]
    ends = edges.source.tolist(), edges.target.tolist()
    found = [set() for _ in range(len(graph.nodes["Visit"]))]
    for visit, other in zip(*(ends if relation.source == "Visit" else ends[::-1]), strict=True):
        found[visit].add(other)
    return found
