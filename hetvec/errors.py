"""Errors that a user can cause. Each message names the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class HetvecError(Exception):
    """The root of every error that the CLI shows without a traceback."""


class InputError(HetvecError):
    """A graph, file or name cannot be used as given."""


class SettingsError(HetvecError):
    """A setting or a config file is wrong."""


class DatabaseError(HetvecError):
    """Neo4j cannot be started or reached, or refused a request."""


class PublishError(HetvecError):
    """Something cannot be written to Neo4j safely."""


class RunError(HetvecError):
    """A run cannot be started, stored or read."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, with the nearest spelling and the choices."""
    choices = sorted(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[close[0]]!r}?" if close else ""
    shown = ", ".join(choices[:30]) + (f" and {len(choices) - 30} more" if choices[30:] else "")
    return f"Unknown {what} {name!r}.{hint} Choices: {shown or 'none'}."
