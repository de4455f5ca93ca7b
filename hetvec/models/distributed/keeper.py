"""What outlives a group's workers. It runs beside the caller, so no disk need be shared."""

import asyncio
from pathlib import Path
from typing import Any

from hetvec.errors import RunError


class Keeper:
    """A Ray actor that holds the work in hand and its last checkpoint, also in a file if given."""

    def __init__(self) -> None:
        self._changed = asyncio.Condition()
        self._number, self._closed = 0, False
        self._work: Any = None

    async def run(self, work: Any, file: Path | None) -> Any:
        """Offer work to the workers, and return what the first of them `finish`es with."""
        self._file = file
        self._checkpoint = file.read_bytes() if file and file.exists() else b""
        self._outcome = asyncio.get_running_loop().create_future()
        async with self._changed:
            self._number, self._work = self._number + 1, work
            self._changed.notify_all()
        return await self._outcome

    async def work_after(self, number: int) -> tuple[int, Any] | None:
        """Wait for unfinished work with a higher number, or for the end."""
        async with self._changed:
            await self._changed.wait_for(
                lambda: self._closed or (self._work is not None and self._number > number)
            )
        return None if self._closed else (self._number, self._work)

    async def finish(self, outcome: Any) -> None:
        self._work = None
        if not self._outcome.done():
            self._outcome.set_result(outcome)

    async def close(self) -> None:
        async with self._changed:
            self._closed = True
            self._changed.notify_all()

    async def keep(self, checkpoint: bytes) -> RunError | None:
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

    async def checkpoint(self) -> bytes:
        return self._checkpoint
