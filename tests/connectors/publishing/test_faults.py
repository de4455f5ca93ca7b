"""Publishing while things go wrong, with real processes, transactions and servers."""

import itertools
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Barrier, Event

import neo4j
import numpy as np
import pyarrow as pa
import pytest

from hetvec.connectors.database.connection import Database, QueryError, TooBigError, connect
from hetvec.connectors.database.credentials import find_credentials
from hetvec.connectors.database.extract import extract
from hetvec.connectors.database.load import load
from hetvec.connectors.database.selection import Selection
from hetvec.connectors.publishing import lease, patience, schema, vectors
from hetvec.connectors.publishing.nearest import NoVectors, nearest
from hetvec.connectors.publishing.record import publication
from hetvec.connectors.publishing.removal import unpublish
from hetvec.connectors.publishing.snippets import nearest_cypher
from hetvec.connectors.publishing.vectors import publish_vectors
from hetvec.connectors.server import launch
from hetvec.connectors.server.managed import ManagedServer
from hetvec.errors import PublishError
from hetvec.graph.graph import Edges, Relation
from hetvec.graph.hashing import fingerprint
from tests.connectors.publishing.support import (
    by_id,
    cookbook,
    element_id,
    exact,
    fill,
    indexes,
    random_embedding,
    stored,
)
from tests.graphs import make_graph
from tests.servers import QUICK_JAVA, contents, open_server

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pytest", vectors.__name__, ManagedServer.__module__])


@pytest.fixture(autouse=True)
def impatient_watcher(monkeypatch):
    """End a blocked change of schema sooner, so that the tests spend less time waiting."""
    monkeypatch.setattr(schema, "LOCK_SECONDS", 0.8)


def is_whole(database, embedding, run):
    live = publication(database, "embedding")
    return (
        (live.state, live.run) == ("complete", run)
        and stored(database) == by_id(embedding)
        and indexes(database)
        == {(label, "embedding"): ("ONLINE", embedding.dim) for label in embedding.labels}
    )


def before_each_write(monkeypatch, action):
    """Call `action(number)` before each batch of vectors is sent."""
    write, numbers = lease.Lease.write, itertools.count()

    def hooked(self, statement, batch):
        if "setNodeVectorProperty" in statement:
            action(next(numbers))
        return write(self, statement, batch)

    monkeypatch.setattr(lease.Lease, "write", hooked)


def publisher(credentials, embedding, run, same_space_as, commit, signal_number):
    """Publish, and send ourselves a signal with the work of that commit done but not committed."""
    lease.LEASE_SECONDS = 0.3
    require, commits = lease.Lease._require, itertools.count()

    def hooked(*arguments):
        held = require(*arguments)
        if next(commits) == commit:
            os.kill(os.getpid(), signal_number)
        return held

    lease.Lease._require = hooked
    with connect(credentials) as database:
        try:
            publish_vectors(database, embedding, "embedding", run, same_space_as=same_space_as)
        except PublishError as error:
            raise SystemExit(3 if "took over" in str(error) else 1) from None


@contextmanager
def publishing(embedding, run, same_space_as=None, commit=-1, signal_number=signal.SIGKILL):
    arguments = find_credentials(), embedding, run, same_space_as, commit, signal_number
    child = processes.Process(target=publisher, args=arguments)
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()


@contextmanager
def open_transaction(database, query):
    with database.session() as session, session.begin_transaction() as transaction:
        transaction.run(query).consume()
        yield transaction


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def someone_is_blocked(database):
    return database.read("SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked'")


@pytest.mark.parametrize("in_place", [False, True])
def test_a_publisher_killed_at_any_commit_loses_nothing(database, in_place):
    graph = fill(database, Disease=6, Drug=4)
    old, new = random_embedding(graph, 1), random_embedding(graph, 2, without=[0])
    publish_vectors(database, old, "embedding", "old")
    for commit in itertools.count():
        with publishing(new, "new", "old" if in_place else None, commit) as child:
            child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL

        live, found = publication(database, "embedding"), stored(database).items()
        if live.state == "complete":
            assert commit == 0 and is_whole(database, old, "old")
            continue
        assert (live.rollback_run, live.pending_run) == ("old", "new")
        if in_place:
            assert live.readable and len(indexes(database)) == 2
        else:
            assert found <= by_id(old).items() or found <= by_id(new).items()
            assert not live.readable or found == by_id(old).items()
        publish_vectors(database, old, "embedding", "old", same_space_as="old")
        assert is_whole(database, old, "old")
    assert commit >= (5 if in_place else 10)
    assert is_whole(database, new, "new")


def test_a_first_publish_that_was_killed_can_be_unpublished(database):
    graph = fill(database, Disease=6, Drug=4)
    before = contents(database)
    with publishing(random_embedding(graph, 1), "one", commit=3) as child:
        child.join()
    assert len(stored(database)) in (4, 6)
    with pytest.raises(NoVectors, match=r"being replaced|broke off"):
        nearest(database, "embedding", [element_id(database, "disease0")], "Disease")
    unpublish(database, "embedding")
    assert contents(database) == before


def test_a_paused_publisher_is_replaced_and_commits_nothing_more(database):
    graph = fill(database, Disease=6, Drug=4)
    stalled, winner = random_embedding(graph, 1), random_embedding(graph, 2)
    with publishing(stalled, "stalled", commit=3, signal_number=signal.SIGSTOP) as child:
        wait_until(lambda: stored(database))
        publish_vectors(database, winner, "embedding", "winner")
        os.kill(child.pid, signal.SIGCONT)
        child.join()
    assert child.exitcode == 3
    assert is_whole(database, winner, "winner")


def test_publishers_that_start_together_take_turns(each_database):
    graph = fill(each_database)
    embeddings = {str(dim): random_embedding(graph, dim, dim=dim) for dim in (4, 5, 6)}
    start = Barrier(3)

    def publish(run):
        start.wait()
        return publish_vectors(each_database, embeddings[run], "embedding", run)

    with ThreadPoolExecutor(3) as pool:
        assert [result.written for result in pool.map(publish, embeddings)] == [100] * 3
    last = publication(each_database, "embedding")
    assert is_whole(each_database, embeddings[last.run], last.run)
    assert last.previous_run in embeddings.keys() - {last.run}


def test_a_lease_outlives_its_term_while_its_holder_lives(database, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2.0)
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 3.0)
    embedding = random_embedding(fill(database, Disease=3), 1)
    with lease.leased(database, "embedding", "vectors"):
        with pytest.raises(PublishError, match="Another process is publishing"):
            publish_vectors(database, embedding, "embedding", "one")
        assert stored(database) == {}


@contextmanager
def readers(database):
    """Ask for one disease's neighbours over and over, three ways. Yields {way: [ids or None]}."""
    node = element_id(database, "disease0")
    printed = nearest_cypher(database, "embedding", node, "Drug")
    [scan] = cookbook()["With a filter"]
    scan = scan.replace("OMIM:125853", "disease0").replace("node:Disease", "node:Drug")
    ways = {
        "printed": lambda: [row["id"] for row in database.read(printed)],
        "cookbook": lambda: [row["id"] for row in database.read(scan.replace("demo:", ""))],
        "nearest": lambda: [
            each.properties["id"] for each in nearest(database, "embedding", [node], "Drug")
        ],
    }
    answers, done = {way: [] for way in ways}, Event()

    def ask(way):
        answer = None
        with suppress(QueryError, NoVectors):
            answer = ways[way]() or None
        answers[way].append(answer)

    def keep_asking(way):
        while not done.wait(0.01):
            ask(way)

    with ThreadPoolExecutor(len(ways)) as pool:
        futures = [pool.submit(keep_asking, way) for way in ways]
        try:
            wait_until(lambda: all(answers.values()))
            yield answers
        finally:
            done.set()
        for future in futures:
            future.result()
    for way in ways:
        ask(way)


def test_readers_never_mix_spaces_and_in_place_never_fail(each_database, monkeypatch):
    database = each_database
    graph = fill(database)
    first, second = random_embedding(graph, 1), random_embedding(graph, 2)
    right = [list(exact(by_id(e)["disease0"], by_id(e), "drug")) for e in (first, second)]
    publish_vectors(database, first, "embedding", "one")
    # Small, slow batches, so that readers meet every stage.
    monkeypatch.setattr(vectors, "_BATCH_NUMBERS", 80)
    before_each_write(monkeypatch, lambda _: time.sleep(0.1))

    with readers(database) as answers:
        publish_vectors(database, second, "embedding", "two")
    for way, seen in answers.items():
        assert all(answer in [None, *right] for answer in seen), way
        assert (seen[0], seen[-1]) == (right[0], right[1]) and None in seen

    for part in second.labels.values():
        part.vectors[:] *= 2
    with readers(database) as answers:
        publish_vectors(database, second, "embedding", "three", same_space_as="two")
    for way, seen in answers.items():
        assert all(answer == right[1] for answer in seen), way
    assert is_whole(database, second, "three")


@pytest.mark.parametrize("same_space_as", [None, "one"])
def test_a_long_transaction_delays_the_publisher_and_nobody_else(each_database, same_space_as):
    database = each_database
    graph = fill(database)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    new = random_embedding(graph, 2)
    with (
        ThreadPoolExecutor(2) as pool,
        open_transaction(database, "MATCH (n:Disease {id: 'disease59'}) SET n.seen = true") as long,
    ):
        publish = pool.submit(
            publish_vectors, database, new, "embedding", "two", same_space_as=same_space_as
        )
        wait_until(lambda: someone_is_blocked(database))
        # This needs what the waiting publisher holds, and ends while the long one is still open.
        query = "MATCH (n:Disease {id: 'disease0'}) SET n.note = 1 CREATE (:Disease) RETURN n.note"
        assert pool.submit(database.write, query).result(60)[0][0] == 1
        assert not publish.done()
        long.commit()
        assert publish.result().written == 100
    assert is_whole(database, new, "two")
    assert stored(database, "seen") == {"disease59": True}


def test_a_transaction_that_never_ends_leaves_the_live_run_as_it_was(database, monkeypatch):
    graph = fill(database)
    old = random_embedding(graph, 1)
    publish_vectors(database, old, "embedding", "one")
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 0.0)
    with (
        open_transaction(database, "CREATE (:Drug {embedding: null, id: 'new'})"),
        pytest.raises(PublishError, match=r"long transaction is using Drug.*Nothing was changed"),
    ):
        publish_vectors(database, random_embedding(graph, 2), "embedding", "two")
    assert is_whole(database, old, "one")


def test_a_publisher_killed_while_it_waits_for_an_index_frees_the_label(each_database):
    database = each_database
    graph = fill(database, Disease=5)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    with ThreadPoolExecutor(1) as pool, open_transaction(database, "CREATE (:Disease)"):
        with publishing(random_embedding(graph, 2), "two"):
            wait_until(lambda: someone_is_blocked(database))
        assert pool.submit(database.write, "CREATE (n:Disease) RETURN 1").result(60)


def test_what_changes_after_the_checks_is_left_alone(database, monkeypatch):
    graph = fill(database, Disease=5)
    embedding = random_embedding(graph, 1)
    change = """
        MATCH (a {id: 'disease0'}), (b {id: 'disease1'}), (c {id: 'disease2'})
        DELETE a SET b.id = 'another node at this address', c.embedding = 'mine'
        """
    before_each_write(monkeypatch, lambda _: database.write(change))
    result = publish_vectors(database, embedding, "embedding", "one")
    assert (result.written, sum(result.skipped.values())) == (2, 3)
    assert stored(database) == dict(list(by_id(embedding).items())[3:], disease2="mine")


def test_a_value_that_the_user_commits_while_we_wait_for_the_node_is_left_alone(database):
    graph = fill(database, Disease=5)
    publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
    arguments = database, random_embedding(graph, 2), "embedding", "two"
    with (
        ThreadPoolExecutor(1) as pool,
        open_transaction(database, "MATCH (n {id: 'disease2'}) SET n.embedding = 'mine'") as user,
    ):
        publish = pool.submit(publish_vectors, *arguments, same_space_as="one")
        wait_until(lambda: someone_is_blocked(database))
        user.commit()
        assert publish.result().written == 4
    assert stored(database)["disease2"] == "mine"


def test_commits_whose_answers_are_lost_are_repeated(database, monkeypatch):
    embedding = random_embedding(fill(database, Disease=5), 1)
    commit, numbers = neo4j.Transaction._commit, itertools.count()

    def unanswered(transaction):
        commit(transaction)
        if next(numbers) % 2:
            raise neo4j.exceptions.IncompleteCommit("Failed to read from defunct connection")

    monkeypatch.setattr(neo4j.Transaction, "_commit", unanswered)
    assert publish_vectors(database, embedding, "embedding", "one").written == 5
    assert is_whole(database, embedding, "one")


@pytest.fixture(scope="module")
def cramped_server(tmp_path_factory):
    """A server of its own, to be killed, whose transactions may take 3 MB of heap in all."""
    write_settings = launch.write_settings

    def cramped(folder, *arguments):
        write_settings(folder, *arguments)
        if folder == server.folder:
            with (folder / "conf" / "neo4j.conf").open("a") as settings:
                settings.write("db.memory.transaction.max=3m\n")

    server = ManagedServer(tmp_path_factory.mktemp("neo4j"), memory="256m", java_options=QUICK_JAVA)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "write_settings", cramped)
        yield server
        server.stop()


def test_a_batch_too_big_for_the_heap_is_split(cramped_server, monkeypatch):
    write, refused = lease.Lease.write, []

    def watched(*arguments):
        try:
            return write(*arguments)
        except TooBigError as error:
            refused.append(error)
            raise

    monkeypatch.setattr(lease.Lease, "write", watched)
    monkeypatch.setattr(vectors, "_BATCH_NUMBERS", 2**20)
    with open_server(cramped_server) as database:
        embedding = random_embedding(fill(database, Gene=200), 1, dim=4096)
        assert publish_vectors(database, embedding, "embedding", "one").written == 200
        assert refused
        assert is_whole(database, embedding, "one")
        assert unpublish(database, "embedding").removed == 200


def test_a_publish_rides_out_a_server_that_is_killed_and_restarted(cramped_server, monkeypatch):
    with open_server(cramped_server) as database, ThreadPoolExecutor(1) as pool:
        graph = fill(database)
        publish_vectors(database, random_embedding(graph, 1), "embedding", "one")
        restarts = []

        def crash(batch):
            if batch == 1:
                os.kill(cramped_server.status().pid, signal.SIGKILL)
                wait_until(lambda: not cramped_server.status().running)
                restarts.append(pool.submit(cramped_server.start))

        before_each_write(monkeypatch, crash)
        new = random_embedding(graph, 2)
        assert publish_vectors(database, new, "embedding", "two").written == 100
        assert restarts[0].result().running
        assert is_whole(database, new, "two")
        assert unpublish(database, "embedding").removed == 100


def test_a_hub_too_big_for_the_heap_is_loaded_and_read_in_pieces(cramped_server, monkeypatch):
    leaves = np.arange(60_000, dtype=np.int32)
    star = make_graph({"Hub": 1, "Leaf": len(leaves)}, {}).with_edges(
        Relation("Hub", "T", "Leaf"), Edges(0 * leaves, leaves, {"i": pa.array(leaves)})
    )
    explain, refused = Database._explain, []

    def watched(*arguments):
        refused.append(explain(*arguments))
        return refused[-1]

    with open_server(cramped_server) as database:
        load(star, database)
        monkeypatch.setattr(Database, "_explain", watched)
        graph = extract(database, Selection(labels=["Hub", "Leaf"]))
    assert refused and all(isinstance(error, TooBigError) for error in refused)
    assert fingerprint(graph) == fingerprint(star)
