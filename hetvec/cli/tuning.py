"""The command that searches a method's settings."""

import json
import shlex
from dataclasses import asdict
from typing import Annotated, Any

import typer

from hetvec.cli.options import (
    DeviceOption,
    FitsAtOnceOption,
    GraphOption,
    JsonOption,
    SeedOption,
    SetOption,
    parse_settings,
)
from hetvec.cli.predictions import print_table
from hetvec.cli.task_options import takes_task
from hetvec.errors import SettingsError

_SHOWN = 10


@takes_task
def tune(
    method: Annotated[str | None, typer.Argument(help="By default the best for the task.")] = None,
    *,
    task: dict[str, Any],
    graph: GraphOption = None,
    trials: Annotated[int, typer.Option(min=1, help="The most settings to try.")] = 20,
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUES", help="Vary a setting: [a, b, c] or low..high; repeat."),
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: FitsAtOnceOption = 1,
) -> None:
    """Search a method's settings for a task, judged on validation data."""
    from hetvec.flows.model_selection.tuning import tune

    tuned = tune(
        method,
        graph,
        **task,
        trials=trials,
        search=_parse_search(search or []),
        settings=parse_settings(settings),
        seed=seed,
        device=device,
        workers=workers,
    )
    if as_json:
        print(json.dumps(asdict(tuned), indent=2))
        return
    start, *_ = tuned.attempts
    scored = [each for each in tuned.attempts if each.score is not None]
    ranked = sorted(scored, key=lambda each: -(each.score or 0))
    print_table(
        [tuned.metric, "seconds", "settings"],
        *(
            [
                f"{each.score:.3f}",
                f"{each.seconds:.1f}",
                ", ".join(_pairs(each.settings)) or "start",
            ]
            for place, each in enumerate(ranked)
            if place < _SHOWN or each is start
        ),
    )
    if failed := [each for each in tuned.attempts if each.error]:
        print(f"{len(failed)} of the tries failed, the first with: {failed[0].error}")
    print("\nThe best of many validation scores flatters. `hetvec train` gives a test score.")
    if not tuned.settings:
        print(f"Nothing that was tried beats the defaults of {tuned.method}.")
        return
    flags = (f"--set {shlex.quote(pair)}" for pair in _pairs(tuned.settings, "="))
    print(f"For `hetvec train {tuned.method}`:\n  {' '.join(flags)}")
    print(f"For its [[tasks]] entry in hetvec.toml:\n  settings = {_toml(tuned.settings)}")


def _parse_search(assignments: list[str]) -> dict[str, Any]:
    if stray := next((each for each in assignments if "=" not in each), None):
        raise SettingsError(f"--search takes key=[a, b, c] or key=low..high, not {stray!r}.")
    space = parse_settings(assignments)
    for name, values in space.items():
        if isinstance(values, str) and ".." in values:
            space[name] = tuple(parse_settings([f"end={x}"])["end"] for x in values.split(".."))
    return space


def _pairs(settings: dict[str, Any], equals: str = " = ") -> list[str]:
    return [f"{name}{equals}{_toml(value)}" for name, value in settings.items()]


def _toml(value: Any) -> str:
    """Apart from tables, TOML writes these values as JSON does."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    return json.dumps(value, ensure_ascii=False)
