"""The options that state a task, for every command that takes one."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(kind: type, flag: str, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(flag, metavar=metavar, help=text)]


# By field of `TrainSpec`, which holds the defaults.
_OPTIONS = {
    "classify": _option(
        str,
        "--classify",
        "LABEL.PROPERTY",
        "Predict classes: a property, Label.TYPE for classes held as edges, "
        "or Graph.property for a set of small graphs.",
    ),
    "link": _option(str, "--link", "[SOURCE.]TYPE[.TARGET]", "Rank new links."),
    "for_label": _option(
        str, "--for", "LABEL", "The end that gets a ranking; by default the target."
    ),
    "pretrained": _option(str, "--pretrained", "NAME", "Fine-tune this stored encoder."),
    "split": _option(
        str,
        "--split",
        "KIND",
        "random, time, cold, or a property that holds train, val and test, or the groups of "
        "small graphs.",
    ),
    "time_property": _option(
        str, "--time-property", "NAME", "Orders a time split; by default year or time."
    ),
    "test_share": _option(float, "--test-share", "SHARE", "Hold this share out for the score."),
    "validation_share": _option(
        float, "--validation-share", "SHARE", "Hold this share out for choices."
    ),
    "label_share": _option(
        float, "--label-share", "SHARE", "Score with this share of the training classes."
    ),
    "candidates": _option(
        Path, "--candidates", "FILE", "Rank only this table's source and target pairs."
    ),
    "namesakes": _option(
        str, "--namesakes", "PROPERTY", "Score among partners that share this value."
    ),
    "records": _option(
        str, "--records", "LABEL", "What the link was derived from, or none; else it is detected."
    ),
    "since": _option(str, "--since", "TIME", "Use only the classes of nodes from this time on."),
    "absent_as": _option(
        str, "--absent-as", "CLASS", "The class of nodes with no edge to one; else it is unknown."
    ),
}


def takes_task(command: Callable[..., None]) -> Callable[..., None]:
    """Put the task options where the keyword-only parameter `task` stands; it gets those given."""

    @wraps(command)
    def with_options(**values: Any) -> None:
        task = {name: values.pop(name) for name in _OPTIONS}
        command(task={name: x for name, x in task.items() if x is not None}, **values)

    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    own = signature(command)
    parameters = [
        each for x in own.parameters.values() for each in (options if x.name == "task" else [x])
    ]
    with_options.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_options
