from hetvec.models import registry
from hetvec.models.base import Compute, Embedder


def method(name, seed=0, **settings):
    compute = Compute(seed, "cpu", deterministic=True)
    return registry.create(name, Embedder, {"dim": 32, **settings}, compute)
