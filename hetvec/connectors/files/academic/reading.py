"""Find and read files of academic JSON lines."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hetvec.connectors.files.academic import oag, openalex
from hetvec.connectors.files.academic.corpus import Corpus
from hetvec.connectors.files.delimited import read_lines
from hetvec.errors import InputError
from hetvec.graph.graph import Graph
from hetvec.progress import progress

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt", ".gz")


def holds_json(path: Path) -> bool:
    lines = (line.strip() for line in read_lines(path))
    return next(filter(None, lines), "").startswith(("{", "[{")) or ".json" in path.name.lower()


def academic_files(folder: Path) -> list[Path]:
    """The JSON lines at any depth, if any of them are academic. The newest partition is first."""
    paths = [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: path.name)
        if path.suffix.lower() in _SUFFIXES
        and not path.name.startswith((".", "manifest"))
        and not path.name.lower().endswith((".csv.gz", ".tsv.gz", ".tar.gz"))
        and not path.stem.lower().startswith(("readme", "licen"))
        and path.is_file()
        and holds_json(path)
    ]
    paths.sort(key=lambda path: path.parent, reverse=True)
    return paths if any(map(_starts_academic, paths)) else []


def _starts_academic(path: Path) -> bool:
    try:
        record, *_ = _records(next(filter(str.strip, read_lines(path)), ""))
        return "id" in record and (_is_openalex(record) or bool(record.keys() & oag.FIELDS))
    except (ValueError, TypeError, AttributeError):
        return False


def _records(line: str) -> list[dict[str, Any]]:
    """A line holds one record, or a list or an API page of them."""
    value = json.loads(line)
    return value if isinstance(value, list) else value.get("results", [value])


def _is_openalex(record: dict[str, Any]) -> bool:
    return openalex.ADDRESS in str(record["id"]) or "authorships" in record


def read_academic(paths: Sequence[Path]) -> Graph:
    corpus = Corpus()
    with progress("Reading papers", len(paths)) as advance:
        for path in paths:
            for number, line in enumerate(read_lines(path), 1):
                try:
                    for record in _records(line) if line.strip() else []:
                        _add(corpus, record, path)
                except json.JSONDecodeError as error:
                    raise InputError(
                        f"{path}, row {number}: not valid JSON ({error.msg}). Each line must hold "
                        "one whole record; if the file was cut short, fetch it again."
                    ) from None
                except (KeyError, TypeError, ValueError, AttributeError) as error:
                    cause = f"no field {error}" if isinstance(error, KeyError) else error
                    raise InputError(
                        f"{path}, row {number}: not a record of OpenAlex or the Open Academic "
                        f"Graph ({cause}). Correct or remove the line."
                    ) from None
            advance(1)
    return corpus.graph()


def _add(corpus: Corpus, record: dict[str, Any], path: Path) -> None:
    if record.keys() == {"mid", "aid"}:
        corpus.dropped["links between MAG's and AMiner's ids"] += 1
    elif record["id"] in (None, ""):
        raise ValueError("the id is empty")
    elif _is_openalex(record):
        openalex.add_record(corpus, record)
    else:
        oag.add_record(corpus, record, path.name.lower())
