"""Where the database is: the environment, `.env`, or the file that Aura hands out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from hetvec.errors import SettingsError

_AURA_FILES = "Neo4j-*.txt"


@dataclass(frozen=True)
class Credentials:
    uri: str
    username: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None

    def __post_init__(self) -> None:
        if "@" in self.uri:
            raise SettingsError(
                "NEO4J_URI holds a login. Move it to NEO4J_USERNAME and NEO4J_PASSWORD."
            )


def find_credentials() -> Credentials | None:
    """The environment over `./.env`, or else an Aura file in the working folder, if any."""
    variables = {name: value for name, value in os.environ.items() if value}
    if found := _credentials({**_read(Path(".env")), **variables}):
        return found
    files = sorted(path for path in Path().glob(_AURA_FILES) if "NEO4J_URI" in _read(path))
    if len(files) > 1:
        raise SettingsError(
            f"Several credentials files are here: {', '.join(map(str, files))}. "
            "Copy the one that you mean to .env."
        )
    return read_credentials(files[0]) if files else None


def read_credentials(path: Path) -> Credentials:
    if found := _credentials(_read(path)):
        return found
    raise SettingsError(f"{path} is not a credentials file: it should have a line NEO4J_URI=...")


def _read(path: Path) -> Mapping[str, str | None]:
    try:
        # Without interpolation, because a password may hold a dollar sign.
        return dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"{path} cannot be read as UTF-8 text: {error}") from None


def _credentials(values: Mapping[str, str | None]) -> Credentials | None:
    if not (uri := values.get("NEO4J_URI")):
        return None
    return Credentials(
        uri.strip(),
        values.get("NEO4J_USERNAME") or "neo4j",
        values.get("NEO4J_PASSWORD") or None,
        values.get("NEO4J_DATABASE") or None,
    )
