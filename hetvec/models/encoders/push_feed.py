"""How PPRGo reads a graph: through each node's top PageRank neighbours."""

import numpy as np

from hetvec.graph.graph import Graph
from hetvec.models.base import Compute
from hetvec.models.encoders.pprgo import PprGoConfig
from hetvec.models.gnn.messages import MessageGraph, Part
from hetvec.models.gnn.pagerank import Push, plan_top
from hetvec.models.gnn.plan import Plan
from hetvec.models.training.feed import Feed


class PushFeed(Feed):
    def __init__(self, graph: Graph, settings: PprGoConfig, compute: Compute) -> None:
        super().__init__(graph, settings, compute)
        self.push = Push(settings.restart, settings.tolerance, settings.top_k)

    def around(self, seeds: np.ndarray, rng: np.random.Generator) -> Part:
        """Pushes are local, so a batch needs no sample."""
        return self.whole

    def plan(self, messages: MessageGraph, wanted: np.ndarray) -> Plan:
        return plan_top(messages, wanted, self.push)
