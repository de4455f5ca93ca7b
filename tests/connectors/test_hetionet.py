"""The download is tested against a local server only."""

import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hetvec.connectors.datasets import hetionet
from hetvec.connectors.files.opening import open_graph
from hetvec.errors import InputError
from tests.connectors.files.samples import triples
from tests.graphs import public_folder

EDGES = (
    "source\tmetaedge\ttarget\n"
    "Compound::DB00331\tCtD\tDisease::DOID:9352\n"
    "Gene::1\tGr>G\tGene::2\n"
    "Gene::1\tGpBP\tBiological Process::GO:0000002\n"
)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The folder that a server on loopback offers as Hetionet's mirror."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HETVEC_HETIONET_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HETVEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_real_node_tables_pass_their_hashes_and_are_cached(mirror, monkeypatch):
    for path in public_folder("hetionet_files").glob("*.tsv"):
        shutil.copyfile(path, mirror / path.name)
    edges = gzip.compress(EDGES.encode())
    (mirror / "hetionet-v1.0-edges.sif.gz").write_bytes(edges)
    pinned = hetionet.FILES["edges"][0], hashlib.sha256(edges).hexdigest()
    monkeypatch.setitem(hetionet.FILES, "edges", pinned)

    graph = open_graph("hetionet")
    shutil.rmtree(mirror)

    assert (graph.num_nodes, len(graph.nodes)) == (47_031, 11)
    assert triples(open_graph("hetionet")) == [
        "Compound:DB00331 TREATS Disease:DOID:9352",
        "Gene:1 PARTICIPATES BiologicalProcess:GO:0000002",
        "Gene:1 REGULATES Gene:2",
    ]


def test_missing_or_altered_file_is_refused_and_not_kept(mirror, tmp_path):
    with pytest.raises(InputError, match="404"):
        open_graph("hetionet")

    (mirror / "hetionet-v1.0-nodes.tsv").write_text("id\tname\tkind\n")
    with pytest.raises(InputError, match="does not match the known hash"):
        open_graph("hetionet")

    assert not list((tmp_path / "cache").rglob("*.tsv"))
