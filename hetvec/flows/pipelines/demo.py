"""The demo: a small medical graph taken through the whole flow, on the managed server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

from hetvec.connectors.database.connection import Database, connect, managed_credentials
from hetvec.connectors.database.load import load
from hetvec.connectors.database.ownership import PUBLICATION
from hetvec.connectors.database.quoting import quote
from hetvec.connectors.datasets.demo import demo_graph
from hetvec.connectors.publishing.record import publications
from hetvec.connectors.publishing.snippets import nearest_cypher
from hetvec.errors import InputError
from hetvec.flows.config import Config, Gate
from hetvec.flows.orchestration.launch import run
from hetvec.flows.orchestration.server import local_server
from hetvec.flows.predictions.train_spec import TrainSpec
from hetvec.flows.pretrain_spec import PretrainSpec
from hetvec.flows.store.record import RunRecord
from hetvec.graph.graph import Graph

_DIABETES = "OMIM:125853"
# The networks show the chain and publish nothing, so they get a short training.
_BRIEFLY = {"epochs": 15}
_CONFIG = Config(
    name="demo",
    write="embedding",
    gate=Gate(evaluate=False),
    pretrain=(PretrainSpec(name="demo", settings=_BRIEFLY),),
    tasks=(
        TrainSpec(link="TREATS", pretrained="demo", settings=_BRIEFLY),
        TrainSpec(link="TREATS", write="TREATS", top_k=5),
    ),
)


class Answer(NamedTuple):
    """The nodes of one label that are most related to diabetes, and the query that found them."""

    label: str
    cypher: str
    rows: list[dict[str, Any]]


class Demo(NamedTuple):
    records: list[RunRecord]
    answers: list[Answer]


def demo() -> Demo:
    """Load the demo graph, run the flow, and ask what is related to type 2 diabetes.

    A second call finds the graph and the models unchanged, and only asks again.
    """
    with ExitStack() as stack:
        # Both servers start while the graph is built.
        stack.enter_context(local_server())
        building = stack.enter_context(ThreadPoolExecutor(1)).submit(demo_graph)
        database = stack.enter_context(connect(managed_credentials()))
        graph = building.result()
        _refuse_other_data(database, graph)
        if not _is_loaded(database, graph):
            load(graph, database)
        # The gate would judge by treatments from the illustrative table, which prove nothing.
        records = run(_CONFIG, force=True, connection=database, own_server=True)
        ((diabetes,),) = database.read(
            "MATCH (d:Disease {id: $id}) RETURN elementId(d)", id=_DIABETES
        )
        answers = []
        for label in ("Gene", "Symptom", "Drug"):
            cypher = nearest_cypher(database, "embedding", diabetes, label)
            answers.append(Answer(label, cypher, [row.data() for row in database.read(cypher)]))
    return Demo(records, answers)


def _is_loaded(database: Database, graph: Graph) -> bool:
    """Whether an earlier demo got as far as publishing, and nothing has been deleted since."""
    patterns = [f"(:{quote(label)})" for label in graph.nodes]
    patterns += {f"()-[:{quote(relation.type)}]->()" for relation in graph.edges}
    size = sum(database.read(f"MATCH {each} RETURN count(*)")[0][0] for each in patterns)
    return size == graph.num_nodes + graph.num_edges and bool(publications(database))


def _refuse_other_data(database: Database, graph: Graph) -> None:
    others = database.read(f"MATCH (n) WHERE NOT n:{PUBLICATION} RETURN count(n)")[0][0]
    for label, nodes in graph.nodes.items():
        if others:
            query = f"MATCH (n:{quote(label)}) WHERE n.id IN $ids RETURN count(n)"
            others -= database.read(query, ids=nodes.ids.to_pylist())[0][0]
    if others:
        raise InputError(
            f"The managed server holds {others:,} nodes that are not the demo's, and the demo "
            "would mix with them. Nothing was written. Set HETVEC_HOME to a new folder for it."
        )
