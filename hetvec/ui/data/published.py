"""Published vectors read back from the database, for a dashboard that lacks their run."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.connection import Database
from hetvec.connectors.database.keys import stored_labels
from hetvec.connectors.database.locate import locate
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.database.scan import NODE
from hetvec.connectors.publishing.record import Publication, context_property, publication
from hetvec.errors import PublishError
from hetvec.graph.embedding import Embedding, LabelVectors
from hetvec.graph.graph import Graph


def published_embedding(database: Database, live: Publication, graph: Graph) -> Embedding:
    names = [live.name, context_property(live.name)][: 1 + live.has_context]
    labels = {}
    for label, nodes in graph.nodes.items() if live.readable else ():
        if set(live.labels).isdisjoint(stored_labels({label: nodes})):
            continue
        found = locate(database, label, nodes)
        addresses = found.addresses[found.rows]
        _, columns = found.scanner.values(NODE, addresses, [f"x.{quote(name)}" for name in names])
        lists = [column.part(pa.list_(pa.float32())) for column in columns]
        whole = np.all([np.asarray(pc.list_value_length(x)) == live.dim for x in lists], axis=0)
        if whole.any():
            tables = [np.asarray(x.filter(whole).flatten()).reshape(whole.sum(), -1) for x in lists]
            labels[label] = LabelVectors(nodes.take(found.rows[whole]), *tables)
    # A publisher cannot protect a scan, so it counts only if the space held throughout.
    after = publication(database, live.name)
    if not live.readable or after is None or after.space != live.space:
        raise PublishError(f"{live.name!r} is being replaced, and is back when that ends.")
    return Embedding(labels)
