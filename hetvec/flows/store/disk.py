"""Writes that happen wholly or not at all, and reads that notice damage."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from hetvec.errors import RunError

FORMAT = 1
UNFINISHED = ".unfinished-"
PRUNED = ".pruned-"
_CHECKSUMS = "checksums.json"


class LaterFormatError(RunError):
    """A later release wrote the file, so it must be left alone."""


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at, which becomes `path` once it is whole."""
    draft, old = (path.with_name(f"{UNFINISHED}{uuid4().hex}{path.suffix}") for _ in range(2))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for file in _files(draft) if draft.is_dir() else [draft]:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if draft.is_dir() and path.exists():
            path.rename(old)  # A folder cannot be replaced, and removing it takes time.
        draft.replace(path)
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}. Nothing "
            "stored earlier was harmed. Make room there, or choose another place, and run again."
        ) from None
    finally:
        remove(draft)
        remove(old)


@contextmanager
def sealing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` with a checksum for each file put in it."""
    with writing(folder) as draft:
        draft.mkdir()
        yield draft
        sums = {file.relative_to(draft).as_posix(): _checksum(file) for file in _files(draft)}
        (draft / _CHECKSUMS).write_text(json.dumps({"format": FORMAT, "crc32": sums}), "utf-8")


def verify(folder: Path) -> None:
    """Check that a sealed folder is as it was written."""
    for name, expected in _sealed(folder).items():
        with reading(folder / name):
            if _checksum(folder / name) != expected:
                raise ValueError("its checksum is wrong")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report any failure to read a stored file as damage to it."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        reason = str(error).partition("\n")[0]
        raise RunError(
            f"{path} is damaged or missing ({reason}). Other runs are unharmed. Restore it from "
            "a backup, or make a new run with `hetvec run` or `hetvec embed`."
        ) from None


def check_format(version: int, path: Path) -> None:
    if version > FORMAT:
        raise LaterFormatError(
            f"{path} has format {version}, from a later release. Upgrade hetvec."
        )


def digest(path: Path) -> str:
    """A name for the content of a file, or of a folder as it was sealed."""
    files = [path / name for name in (_CHECKSUMS, *_sealed(path))] if path.is_dir() else [path]
    checksums = [_checksum(file) for file in sorted(files)]
    return blake2b(str(checksums).encode(), digest_size=8).hexdigest()


def is_locked(file: Path) -> bool:
    """Whether a living process holds this lock file."""
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


def _sealed(folder: Path) -> dict[str, int]:
    with reading(folder / _CHECKSUMS):
        seal = json.loads((folder / _CHECKSUMS).read_bytes())
        check_format(seal["format"], folder)
        return seal["crc32"]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
