"""A property's dates or years, and the moments in it that people name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError
from hetvec.graph.features.conventions import is_date, is_number, is_string, numbers
from hetvec.graph.graph import Columns

DAY = 24 * 3600


@dataclass(frozen=True, eq=False)
class Dates:
    """`values` are seconds since 1970 on a `calendar`, or else the numbers. NaN is missing."""

    name: str
    values: np.ndarray
    calendar: bool

    @staticmethod
    def of(name: str, column: pa.Array) -> "Dates":
        """From numbers, dates, or dates as ISO text."""
        if is_number(column.type):
            return Dates(name, numbers(column), False)
        try:
            if is_string(column.type):
                # To the second and in local time, so that a record keeps the day that it shows.
                local = pc.replace_substring_regex(column, r"(:\d\d)(\.\d+|)(Z|[+-].*|)$", r"\1")
                column = local.cast(pa.timestamp("s"))
        except pa.ArrowInvalid as error:
            raise InputError(f"{name} holds text that is no date. {error}.") from None
        if not is_date(column.type):
            raise InputError(f"{name} holds {column.type}. Name a property with numbers or dates.")
        moments = column.to_numpy(zero_copy_only=False).astype("datetime64[s]")
        return Dates(name, (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"), True)

    def start_of(self, moment: object) -> float:
        return self._span(moment)[0]

    def end_of(self, moment: object) -> float:
        """The last value within a moment, which may be a whole year, month or day."""
        return self._span(moment)[1]

    def text(self, value: float) -> str:
        if not self.calendar:
            return f"{value:.15g}"
        return (
            str(np.datetime64(int(value), "s")).removesuffix("T00:00:00").removesuffix("T23:59:59")
        )

    def _span(self, moment: object) -> tuple[float, float]:
        try:
            if not self.calendar:
                start = end = float(str(moment))
            else:
                first = np.datetime64(str(moment).removesuffix(".0"))
                start, after = (x.astype("datetime64[s]").astype(float) for x in (first, first + 1))
                end = max(start, after - 1)
            if np.isfinite(start) and str(moment).strip():
                return float(start), float(end)
        except ValueError:
            pass
        kind = "dates, such as 2024-03-31, 2024-03 or 2024" if self.calendar else "numbers"
        raise InputError(f"Cannot read {str(moment)!r} as a time: {self.name} holds {kind}.")


def first_iso_date(columns: Columns) -> str | None:
    """The first text property whose values are all like 2024-03-31, with or without a time."""
    texts = (name for name, column in columns.items() if is_string(column.type))
    iso = r"^\d{4}-\d\d-\d\d([T ]\d\d:|$)"
    return next(
        (x for x in texts if pc.all(pc.match_substring_regex(columns[x], iso)).as_py()), None
    )
