"""What the contract tests give methods that are made for a special kind of graph."""

import numpy as np
import pyarrow as pa

# A method's settings there, where its defaults cannot serve or would be slow.
SETTINGS = {
    "monet": {"remove": "ward"},
    "dgi": {"epochs": 40, "learning_rate": 0.01},
    "gae": {"epochs": 30},
    "graphsage-unsupervised": {"epochs": 30},
    "gcc": {"epochs": 1, "views": 1},
    **{
        name: {"epochs": 25, "learning_rate": 0.03, "structure_dim": 16}
        for name in ("gat", "gcn", "gin", "grand", "graphsage", "mpnn", "pprgo")
    },
}


def with_every_property(graph):
    """Times and signs on edges, and on nodes a `ward` that has nothing to do with the groups.

    Diseases, drugs and symptoms also get `features` that hint at their group.
    """
    rng = np.random.default_rng(0)
    for edges in graph.edges.values():
        edges.properties["time"] = pa.array(rng.integers(1000, size=len(edges)))
        edges.properties["sign"] = pa.array(np.where(np.arange(len(edges)) % 50 == 1, -1, 1))
    for nodes in graph.nodes.values():
        rows = np.arange(len(nodes))
        features = np.eye(8)[rows % 4] + rng.normal(0, 0.25, (len(rows), 8))
        nodes.properties["features"] = pa.array(features.tolist(), pa.list_(pa.float32()))
        nodes.properties["ward"] = pa.array(rng.choice(["east", "west"], len(rows)), pa.string())
    return graph
