"""One run's folder: its record, and what it has produced so far."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from hetvec.errors import RunError
from hetvec.flows.store import disk
from hetvec.flows.store.record import RunRecord

if TYPE_CHECKING:
    import pyarrow as pa

    from hetvec.graph.embedding import Embedding
    from hetvec.graph.graph import Graph

# The table of each held-out case's own score.
CASES = "cases"


@dataclass(frozen=True)
class Run:
    """A handle that holds only a path, so any process may use it."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def record(self) -> RunRecord:
        """The record as it is now. A run whose process died has failed."""
        record = self._read()
        if record.status != "running":
            return record
        try:
            with self.lock():
                record = self._read()
        except Timeout:
            return record
        died = {"status": "failed", "message": "Its process ended before the run did."}
        return record.model_copy(update=died) if record.status == "running" else record

    def lock(self) -> FileLock:
        """Held for as long as the run is running; the system frees it when its process dies."""
        return FileLock(self.folder / "lock", timeout=0, thread_local=False)

    def write(self, record: RunRecord) -> None:
        with disk.writing(self.folder / "run.json") as draft:
            draft.write_text(record.model_dump_json(indent=1), "utf-8")

    def update(self, **fields: Any) -> None:
        """Set fields of the record. A dictionary is merged into the one that is there."""
        values = dict(self._read())
        for name, value in fields.items():
            values[name] = {**values[name], **value} if isinstance(values[name], dict) else value
        self.write(RunRecord.model_validate(values))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Time a block, and record it as a finished step if it ends well."""
        start = time.perf_counter()
        yield
        self.update(timings={name: round(time.perf_counter() - start, 3)})

    def describe_graph(self, graph: Graph, source: str, keep: bool = False) -> None:
        """Record the graph's counts and fingerprint. With `keep`, store it for `graph()` too."""
        from hetvec.graph.folder import write_graph
        from hetvec.graph.hashing import fingerprint

        counts = {
            "nodes": {label: len(nodes) for label, nodes in graph.nodes.items()},
            "edges": {str(relation): len(edges) for relation, edges in graph.edges.items()},
            "dropped": dict(graph.dropped),
        }
        self.update(source=source, fingerprint=fingerprint(graph), counts=counts)
        if not keep:
            return
        folder = self._snapshot
        with snapshots_lock(self.folder.parents[1]):
            try:
                disk.verify(folder)
            except RunError:
                with disk.sealing(folder) as draft:
                    write_graph(graph, draft / "graph")

    def graph(self) -> Graph:
        """The graph that the run read, if it was kept."""
        from hetvec.graph.folder import read_graph

        disk.verify(self._snapshot)
        return read_graph(self._snapshot / "graph")

    def has(self, name: str) -> bool:
        """Whether the run holds 'graph', or the embedding or table of that name."""
        return (self._snapshot / "graph" if name == "graph" else self.folder / name).is_dir()

    def is_sound(self, name: str) -> bool:
        """Whether the embedding or table of that name is there, and undamaged."""
        try:
            disk.verify(self.folder / name)
        except RunError:
            return False
        return True

    def save_embedding(self, embedding: Embedding, name: str = "embedding") -> None:
        from hetvec.flows.store.embeddings import write_embedding

        write_embedding(embedding, self.folder / name)

    def embedding(self, name: str = "embedding") -> Embedding:
        from hetvec.flows.store.embeddings import read_embedding

        return read_embedding(self._stored(name))

    def save_table(self, table: pa.Table, name: str = "predictions") -> None:
        import pyarrow.parquet as pq

        with disk.sealing(self.folder / name) as draft:
            pq.write_table(table, draft / "table.parquet")

    def table(self, name: str = "predictions") -> pa.Table:
        import pyarrow.parquet as pq

        disk.verify(self._stored(name))
        return pq.read_table(self.folder / name / "table.parquet")

    def checkpoint(self, fit: str) -> Path:
        """A fit's own folder for `Compute.checkpoint`, removed when the run completes."""
        folder = self.folder / "checkpoints" / fit
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def _snapshot(self) -> Path:
        # Runs that read the same content share one copy.
        return self.folder.parents[1] / "graphs" / self._read().fingerprint

    def _stored(self, name: str) -> Path:
        if not self.has(name):
            raise RunError(f"Run {self.id} holds no {name}. `hetvec runs` lists the others.")
        return self.folder / name

    def _read(self) -> RunRecord:
        path = self.folder / "run.json"
        with disk.reading(path):
            values = json.loads(path.read_bytes())
            disk.check_format(values["format"], path)
            return RunRecord.model_validate(values)


def snapshots_lock(home: Path) -> FileLock:
    """Held while a stored graph is written or removed."""
    return FileLock(home / "graphs.lock")
