"""The clinic graph with an attribute worth learning from."""

import numpy as np
import pyarrow as pa


def described(graph):
    """Each disease gets a feature that gives its group away, with some noise."""
    size = len(graph.nodes["Disease"])
    rows = np.eye(4)[np.arange(size) % 4] + np.random.default_rng(0).normal(0, 0.3, (size, 4))
    graph.nodes["Disease"].properties["features"] = pa.array(rows.tolist())
    return graph
