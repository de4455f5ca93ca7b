from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from hetvec.connectors.database.load import load
from hetvec.connectors.publishing.predictions import publish_classes, publish_links
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.graph.graph import Relation
from tests.connectors.publishing.support import (
    DIABETES,
    by_id,
    cookbook,
    demo_lookalike,
    exact,
    random_embedding,
)


def test_every_snippet_gives_the_right_answer(each_database):
    database, graph = each_database, demo_lookalike()
    diseases = graph.nodes["Disease"].ids.to_pylist()
    load(graph, database)
    embedding = random_embedding(graph, 0, context=True, without=[8])
    publish_vectors(database, embedding, "embedding", "one")
    links = [
        {"source_label": "Drug", "source": f"drug{i}", "target_label": "Disease"}
        | {"target": DIABETES, "score": i / 100}
        for i in range(12)
    ]
    publish_links(database, pa.Table.from_pylist(links), graph, "TREATS", "two", query_end="target")
    classes = {"id": diseases[:20], "prediction": ["rare"] * 20, "score": np.arange(20) / 20}
    publish_classes(database, pa.table(classes), graph, "Disease", "category", "three")

    vectors, contexts = by_id(embedding), by_id(embedding, "context")
    query, prefixes = vectors[DIABETES], ("OMIM", "ORPHA", "demo")
    treats = graph.edges[Relation("Drug", "TREATS", "Disease")]
    pairs = [(f"drug{s}", diseases[t]) for s, t in zip(treats.source, treats.target, strict=True)]
    similar, support = exact(query, vectors, prefixes, 20, [DIABETES]), Counter()
    for drug, disease in sorted(pairs):
        if disease in similar and (drug, DIABETES) not in pairs:
            support[drug] += similar[disease]
    symptoms = np.array([vectors[f"symptom{row}"] for row in range(3)])
    mean = (symptoms / np.linalg.norm(symptoms, axis=1, keepdims=True)).mean(axis=0)
    recorded = {
        relation.type: int(np.sum((e.source if relation.source == "Disease" else e.target) == 0))
        for relation, e in graph.edges.items()
    }
    # For each snippet: a column, and its values by the first column, in order.
    expected = {
        "What is published": [
            ("run", {"PREDICTED_TREATS": "two", "embedding": "one", "predicted_category": "three"})
        ],
        "Nearest nodes": [("cosine", exact(query, vectors, prefixes, 10, [DIABETES]))],
        "Across labels": [("cosine", exact(query, contexts, "drug"))],
        "With a filter": [("cosine", exact(query, vectors, "demo"))],
        "With a traversal": [("support", dict(support.most_common(10)))],
        "From a set of symptoms": [("cosine", exact(mean, contexts, prefixes))],
        "Predicted links": [
            ("score", {f"drug{i}": i / 100 for i in range(11, 1, -1)}),
            ("relationships", recorded),
        ],
        "Predicted classes": [("score", {diseases[i]: i / 20 for i in range(19, 9, -1)})],
    }

    assert cookbook().keys() == expected.keys()
    for title, snippets in cookbook().items():
        for snippet, (column, answer) in zip(snippets, expected[title], strict=True):
            found = {row[0]: row[column] for row in database.read(snippet)}
            assert list(found) == list(answer), title
            assert found == pytest.approx(answer, abs=1e-5), title
