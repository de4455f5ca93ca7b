"""What the publishing tests share: a small database, random embeddings and plain-Cypher oracles."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hetvec.connectors.database.quoting import quote
from hetvec.graph.embedding import Embedding
from tests.graphs import clinic, make_graph

DIABETES = "OMIM:125853"


def fill(database, **sizes):
    """Nodes with ids as `make_graph` gives them, and a name. Returns their graph."""
    graph = make_graph(sizes or {"Disease": 60, "Drug": 40}, {})
    for label, nodes in graph.nodes.items():
        database.write(
            f"UNWIND $ids AS id CREATE (:{quote(label)} {{id: id, name: toUpper(id)}})",
            ids=nodes.ids.to_pylist(),
        )
    return graph


def random_embedding(graph, seed, dim=8, context=False, without=()):
    """`without` are indices of nodes that get no vector."""
    tables = np.random.default_rng(seed).standard_normal((2, graph.num_nodes, dim), np.float32)
    placed = ~np.isin(np.arange(graph.num_nodes), without)
    return Embedding.of(graph, tables[0], placed, tables[1] if context else None)


def by_id(embedding, table="vectors"):
    return {
        id_: row
        for part in embedding.labels.values()
        for id_, row in zip(part.nodes.ids.to_pylist(), getattr(part, table).tolist(), strict=True)
    }


def stored(database, name="embedding"):
    rows = database.read("MATCH (n) WHERE n[$name] IS NOT NULL RETURN n.id, n[$name]", name=name)
    return dict(map(tuple, rows))


def indexes(database):
    """{(label, property): (state, dimensions)}"""
    rows = database.read("SHOW VECTOR INDEXES YIELD labelsOrTypes, properties, state, options")
    return {
        (labels[0], properties[0]): (state, options["indexConfig"]["vector.dimensions"])
        for labels, properties, state, options in rows
    }


def element_id(database, id_):
    return database.read("MATCH (n {id: $id}) RETURN elementId(n)", id=id_)[0][0]


def exact(query, table, prefix, k=10, leave_out=()):
    """The `k` ids that start with `prefix` and are nearest to `query`, with their cosines."""
    ids = [id_ for id_ in table if id_.startswith(prefix) and id_ not in leave_out]
    rows = np.array([table[id_] for id_ in ids])
    cosines = rows @ query / np.linalg.norm(rows, axis=1) / np.linalg.norm(query)
    return {ids[row]: cosines[row] for row in np.argsort(-cosines)[:k]}


def demo_lookalike(size=120):
    """Has the ids and names that the cookbook uses. One disease in eight passes its filter."""
    graph = clinic(diseases=size)
    ids = [DIABETES, *(f"{'ORPHA' if row % 8 else 'demo'}:{row}" for row in range(1, size))]
    names = ["Fever", "Cough", "Anosmia", *map(str, range(size - 3))]
    nodes = {
        **graph.nodes,
        "Disease": replace(graph.nodes["Disease"], ids=pa.array(ids)),
        "Symptom": replace(graph.nodes["Symptom"], properties={"name": pa.array(names)}),
    }
    return replace(graph, nodes=nodes)


def cookbook():
    """The Cypher blocks of docs/cypher.md, by the heading that they stand under."""
    page = (Path(__file__).parents[3] / "docs" / "cypher.md").read_text("utf-8")
    sections = (section.partition("\n") for section in page.split("\n## ")[1:])
    found = {title: re.findall(r"```cypher\n(.*?)```", text, re.S) for title, _, text in sections}
    return {title: snippets for title, snippets in found.items() if snippets}
