"""An encoder, as it trains on whole small graphs."""

import numpy as np

from hetvec.graph.graph import Graph
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.members import for_sets
from hetvec.models.sets.reading import GraphReader
from hetvec.models.training.encoder import NeuralEncoder
from hetvec.models.training.inputs import InputSpace

_FEWEST_GRAPHS = 32


def on_graphs(method: NeuralEncoder, members: Graph, groups: Groups) -> NeuralEncoder:
    """The encoder with batches of whole graphs, of about `batch_size` nodes together.

    Dropout is left to the head: within the layers it would upset their batch statistics.
    """
    config = for_sets(method.config, members)
    graphs = max(round(config.batch_size / groups.sizes.mean()), _FEWEST_GRAPHS)
    batching = {"sampling": "always", "batch_size": graphs, "dropout": 0.0}
    return type(method)(config.model_copy(update=batching), method.compute)


def graph_reader(
    method: NeuralEncoder, members: Graph, groups: Groups, space: InputSpace, own: np.ndarray
) -> GraphReader:
    feed = method.feed(members)
    feed.load(space.inputs(members, method.compute))
    return GraphReader(feed, groups, own, float(groups.sizes.mean()))
