"""`init`: a first hetvec.toml, proposed from the graph."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hetvec.connectors.database.connection import Connection
from hetvec.connectors.database.selection import Selection
from hetvec.errors import SettingsError
from hetvec.flows.config import DEFAULT_PATH, Config, read_config
from hetvec.flows.schema.inspection import METAPATHS_SHOWN, Inspection, inspect
from hetvec.flows.store import disk
from hetvec.models.walks.metapath2vec import Metapath2VecConfig


def init(
    path: str | Path = DEFAULT_PATH, graph: str | Path | None = None, connection: Connection = None
) -> Config:
    """Write a commented config for the database, or for `graph`. It runs as it stands."""
    path = Path(path)
    if path.exists():
        raise SettingsError(f"{path} already exists, and was left alone. Move it, or name another.")
    found = inspect(graph, connection, Selection())
    lines = [*_vectors(found, graph), *_selection(found, graph), *_tasks(found), *_roles(found)]
    with disk.writing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", "utf-8")
    return read_config(path)


def _vectors(found: Inspection, graph: str | Path | None) -> Iterator[str]:
    yield f"# For {found.nodes:,} nodes and {found.relationships:,} relationships."
    yield "# `hetvec run` runs this once, and `hetvec serve` on the schedule."
    yield "# Lines that are commented out show defaults and proposals."
    yield ""
    yield 'method = "metapath2vec"  # `hetvec methods` lists the others.'
    taken = {each.name for label in found.labels for each in label.properties}
    name = "hetvec_embedding" if taken & {"embedding", "embedding_context"} else "embedding"
    if graph is None:
        yield f'write = "{name}"  # The node property that gets the vectors.'
    else:
        yield f"graph = {_toml(str(Path(graph).absolute()))}"
        yield f'# write = "{name}"  # Publish to the database, once `hetvec load` has filled it.'
    yield "seed = 0"
    yield ""
    yield "[settings]"
    yield f"# dim = {Metapath2VecConfig().dim}"
    yield "# metapaths = ["
    yield from (f"#   {_toml(metapath)}," for metapath in found.metapaths[:METAPATHS_SHOWN])
    more = len(found.metapaths[METAPATHS_SHOWN:])
    yield f"# ]  # The default has {more:,} more." if more else "# ]"
    yield ""
    yield "[schedule]"
    yield 'cron = "0 2 * * *"  # Or interval_seconds = 3600.'
    yield '# timezone = "UTC"'


def _selection(found: Inspection, graph: str | Path | None) -> Iterator[str]:
    yield ""
    yield "# What neural methods take as features, by label:"
    for label in found.labels:
        yield f"#   {_toml(label.label)} ({label.count:,} nodes): {_toml(label.features)}"
    if graph is not None:
        return
    yield ""
    yield "[select]  # By default, everything."
    yield f"# labels = {_toml([label.label for label in found.labels])}"
    yield f"# types = {_toml(sorted({relation.type for relation in found.relations}))}"
    yield "# exclude_properties = []"
    yield ""
    yield "[select.keys]  # What identifies a node. [] means element ids, which a restore changes."
    yield from (f"# {_key(label.label)} = {_toml(label.key)}" for label in found.labels)
    times = {label.label: label.time for label in found.labels}
    times |= {relation.type: relation.time for relation in found.relations}
    if any(times.values()):
        yield ""
        yield "[select.time]  # What dates a node or a relationship."
        yield from (f"# {_key(owner)} = {_toml(time)}" for owner, time in times.items() if time)


def _tasks(found: Inspection) -> Iterator[str]:
    # Where each node of one end has a single partner, there is no further one to predict.
    open_ended = [r for r in found.relations if r.count - r.parallel > max(r.sources, r.targets)]
    if not open_ended:
        return
    smallest = min(open_ended, key=lambda relation: (relation.count < 100, relation.count))
    yield ""
    yield "# A task is scored on held-out data, and is held unless it beats a trivial baseline."
    yield "# [[tasks]]"
    yield f"# link = {_toml(f'{smallest.source}.{smallest.type}.{smallest.target}')}"
    yield f"# write = {_toml(smallest.type)}  # Published with the prefix PREDICTED_."


def _roles(found: Inspection) -> Iterator[str]:
    if found.roles:
        yield ""
        yield "# The dashboard's panels. Without any, it makes these same proposals."
    for role in found.roles:
        yield "# [[roles]]"
        for name, value in role.model_dump(exclude_defaults=True).items():
            yield f"# {name} = {_toml(value)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML too, but for one character that TOML wants escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
