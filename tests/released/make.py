"""Store a little of everything, for test_released.py to open in every later release.

Run this with a release's own code, from its root, and commit the archive beside this file:

    python -m tests.released.make tests/released/VERSION.zip
"""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

import hetvec
from hetvec.flows.pipelines.pipeline import Pipeline
from tests.described import described
from tests.graphs import clinic
from tests.small_graphs import molecules

CONFIG = """
write = "embedding"
settings = { dim = 8 }

[[pretrain]]
name = "base"
settings = { dim = 8, heads = 2, structure_dim = 8, feature_dim = 4, epochs = 5 }

[[tasks]]
link = "TREATS"
top_k = 2
write = "TREATS"

[[tasks]]
classify = "Disease.label"
write = "label"
"""
NEURAL = {"dim": 8, "heads": 2, "structure_dim": 8, "feature_dim": 4, "epochs": 5}


def store(database):
    hetvec.write_graph(described(clinic(diseases=48)), "graph")
    hetvec.load("graph", database)
    Path("hetvec.toml").write_text(CONFIG)
    first = hetvec.embed(settings={"dim": 8}, seed=1, write="embedding", connection=database)
    pq.write_table(first.embedding.to_table(), "first.parquet")
    Pipeline(hetvec.read_config(), database, force=True).run()
    neural = hetvec.embed("gpt-gnn", settings=NEURAL, write="neural", connection=database)
    pq.write_table(neural.embedding.to_table(), "neural.parquet")
    queries = {
        "nodes": "MATCH (n) RETURN elementId(n), labels(n)[0], properties(n)",
        "relationships": "MATCH (a)-[r]->(b) RETURN elementId(a), type(r), elementId(b), r {.*}",
        "schema": "SHOW INDEXES YIELD type, createStatement WHERE type <> 'LOOKUP' "
        "RETURN createStatement",
    }
    dump = {name: list(map(list, database.read(query))) for name, query in queries.items()}
    text = json.dumps(dump, default=lambda moment: {"moment": moment.to_native().isoformat()})
    Path("database.json").write_text(text)


def store_other_kinds():
    """One run or encoder of each kind that `store` leaves out, and in `results` what each gave."""
    Path("results").mkdir()

    def keep(result, table):
        pq.write_table(table, f"results/{result.record.id}.parquet")

    hetvec.write_graph(molecules(40), "molecules")
    for method, settings in [
        ("prone", {}),
        ("node2vec", {"spectral_propagation": True}),
        ("dgi", {"epochs": 2}),
        ("multiplex", {}),
        ("splitter", {}),
    ]:
        result = hetvec.embed(method, "graph", settings={"dim": 8, **settings})
        keep(result, result.embedding.to_table())
    hetvec.cluster(communities=4)
    hetvec.build(graph="graph", classify="Disease.label", settings={"neighbours": 2})
    hetvec.associate("Drug", "Symptom", "graph")
    quick = {"dim": 8, "epochs": 1}
    hetvec.pretrain("gae", "graph", name="nodes", encoder="gat", settings=quick)
    hetvec.pretrain("gcc", "graph", name="roles", settings={**quick, "views": 1})
    hetvec.pretrain("attribute-masking", "molecules", name="atoms", settings=quick)


def main(archive):
    with TemporaryDirectory() as folder, TemporaryDirectory() as server_folder:
        os.chdir(folder)
        os.environ["HETVEC_HOME"] = str(Path(folder, "home"))
        server = hetvec.ManagedServer(Path(server_folder), memory="512m")
        try:
            with hetvec.connect(server.credentials()) as database:
                store(database)
        finally:
            server.stop()
        os.environ["HETVEC_HOME"] = str(Path(folder, "other-home"))
        store_other_kinds()
        shutil.make_archive(str(archive.with_suffix("")), "zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
