"""Repeat a stored encoder's pre-training, without what a score must not rest on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hetvec.errors import RunError
from hetvec.graph.graph import Graph
from hetvec.graph.hashing import fingerprint
from hetvec.models.base import Compute
from hetvec.models.training.checkpoint import read_arrays, within, write_arrays
from hetvec.models.training.stored import StoredEncoder

REPEAT_FILE = "repeat.safetensors"

Report = dict[str, Any]
# An encoder, and the report of its pre-training.
Stage = tuple[StoredEncoder, Report]


def as_stored(stored: StoredEncoder) -> Stage:
    return stored, {"objective": stored.objective, "repeated_without": []}


def repeated(
    stored: StoredEncoder,
    folder: Path,
    removed: list[str],
    graphs: Sequence[Graph],
    compute: Compute,
    fit: Callable[[Compute], Stage],
) -> Stage:
    """What `fit` makes in place of the encoder in `folder`, once `removed` is gone.

    The `graphs` decide that result. The latest stays in the folder, for the next fit to take.
    """
    key = [dict(stored.settings), stored.seed, compute.deterministic, compute.device]
    key += map(fingerprint, graphs)
    kept = read_arrays(folder / REPEAT_FILE)
    if kept and kept[0]["key"] == key and (again := StoredEncoder.from_state(kept[1])):
        return again, kept[0]["report"]
    again, report = fit(replace(within(compute, "pretraining"), seed=stored.seed))
    report = {"objective": stored.objective, "repeated_without": removed, **report}
    # The folder may be read-only, which only costs the next fit the same time.
    with suppress(RunError):
        write_arrays(folder / REPEAT_FILE, {"key": key, "report": report}, again.to_state())
    return again, report


def reported(*stages: Report) -> Report:
    """What a fit's report says of the stages of its pre-training."""
    report: Report = {"pretraining": {**stages[-1], "earlier": list(stages[:-1])}}
    if removed := dict.fromkeys(x for each in stages for x in each.get("repeated_without", ())):
        report["note"] = (
            f"The stored encoder had seen {', '.join(removed)}, so its pre-training was repeated "
            "without that."
        )
    return report
