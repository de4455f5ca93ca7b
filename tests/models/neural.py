"""Small graphs and settings for the tests of neural training."""

import numpy as np
import pyarrow as pa

from hetvec.models import registry
from hetvec.models.base import Compute, Method
from tests.graphs import clinic

SMALL = {"dim": 16, "heads": 1, "structure_dim": 8, "epochs": 12}


def method(name, compute=None, **settings):
    compute = compute or Compute(device="cpu", deterministic=True)
    return registry.create(name, Method, {**SMALL, **settings}, compute)


def described_clinic(seed=0, diseases=120):
    """The clinic, where each disease also has noisy `features` and a `text` that tell its group."""
    graph, rng = clinic(seed, diseases), np.random.default_rng(seed)
    groups = np.arange(diseases) % 4
    features = np.eye(4, 8)[groups] + rng.normal(0, 0.5, (diseases, 8))
    graph.nodes["Disease"].properties.update(
        features=pa.array(features.tolist()),
        text=pa.array([f"organ{group} pain{group} grade{rng.integers(3)}" for group in groups]),
    )
    return graph
