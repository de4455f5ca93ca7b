"""An embedding on disk: its nodes as a graph folder, and one array file per table."""

import json
from pathlib import Path

import numpy as np

from hetvec.flows.store.disk import reading, sealing, verify
from hetvec.graph.embedding import Embedding, LabelVectors
from hetvec.graph.folder import read_graph, write_graph
from hetvec.graph.graph import Graph


def write_embedding(embedding: Embedding, folder: Path) -> None:
    with sealing(folder) as draft:
        nodes = {label: part.nodes for label, part in embedding.labels.items()}
        write_graph(Graph(nodes, {}), draft / "keys")
        # Files are numbered, since a label may hold any character.
        for number, part in enumerate(embedding.labels.values()):
            np.save(draft / f"vectors-{number}.npy", part.vectors, allow_pickle=False)
            if part.context is not None:
                np.save(draft / f"context-{number}.npy", part.context, allow_pickle=False)
        for number, array in enumerate(embedding.state.values()):
            np.save(draft / f"state-{number}.npy", array, allow_pickle=False)
        manifest = {"labels": [*nodes], "state": [*embedding.state], "report": {**embedding.report}}
        (draft / "embedding.json").write_text(json.dumps(manifest), "utf-8")


def read_embedding(folder: Path) -> Embedding:
    """Open a stored embedding. Its tables are mapped from disk; writing to one changes no file."""

    def table(kind: str, number: int) -> np.ndarray:
        return np.asarray(np.load(folder / f"{kind}-{number}.npy", mmap_mode="c"))

    verify(folder)
    with reading(folder):
        manifest = json.loads((folder / "embedding.json").read_bytes())
        nodes = read_graph(folder / "keys").nodes
        labels = {
            label: LabelVectors(
                nodes[label],
                table("vectors", number),
                table("context", number) if (folder / f"context-{number}.npy").exists() else None,
            )
            for number, label in enumerate(manifest["labels"])
        }
        state = {name: table("state", number) for number, name in enumerate(manifest["state"])}
        return Embedding(labels, manifest["report"], state)
