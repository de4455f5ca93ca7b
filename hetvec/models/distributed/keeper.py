"""What outlives a fit's workers. It runs beside the caller, so no disk need be shared."""

from pathlib import Path

from hetvec.errors import HetvecError, RunError


class Keeper:
    """A Ray actor that holds the last checkpoint, also in `file` if given, and any refusal."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._checkpoint = file.read_bytes() if file and file.exists() else b""
        self._refusal: HetvecError | None = None

    def keep(self, checkpoint: bytes) -> HetvecError | None:
        self._checkpoint = checkpoint
        if self._file:
            draft = self._file.with_suffix(".partial")
            try:
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(checkpoint)
                draft.replace(self._file)
            except OSError as error:
                return RunError(f"Cannot write {self._file}: {error}. Make room and run again.")
        return None

    def checkpoint(self) -> bytes:
        return self._checkpoint

    def refuse(self, error: HetvecError) -> None:
        self._refusal = error

    def refusal(self) -> HetvecError | None:
        return self._refusal
