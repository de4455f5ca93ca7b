"""`facets`: the several vectors that some methods give a node."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from hetvec.connectors.files.output import write_table
from hetvec.errors import RunError
from hetvec.flows.vectors.similar import vector_run
from hetvec.flows.vectors.stability import ROTATION
from hetvec.graph.embedding import Embedding
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Graph


def facets(
    run: str | None = None, *, name: str | None = None, out: str | Path | None = None
) -> pa.Table:
    """A vector for each persona of a `splitter` run's nodes, or each layer of a `multiplex` run's.

    They are those of `run`, or of the run last published as `name`, or else of the newest. The
    columns are `label`, `id`, `persona` or `layer`, `share`, `vector` and `context`.
    """
    stored = vector_run(run, name)
    graph = stored.graph()
    found = facets_of(stored.embedding(), graph)
    if found is None:
        raise RunError(
            f"Run {stored.id} of {stored.record.method} has one vector a node. "
            "`hetvec embed splitter` and `hetvec embed multiplex` give several."
        )
    table = found.to_table(graph)
    if out is not None:
        write_table(table, out)
    return table


def facets_of(embedding: Embedding, graph: Graph) -> Facets | None:
    """The facets in the space of the embedding's vectors, which a retrain may have rotated."""
    found, rotation = Facets.of(embedding, graph), embedding.state.get(ROTATION)
    if found is None or rotation is None:
        return found
    return replace(found, vectors=found.vectors @ rotation, context=found.context @ rotation)
