"""Read delimited text as people save it, keeping every cell as text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice, takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hetvec.errors import InputError
from hetvec.graph.tables import Sheet

SUFFIXES = [f"{kind}{packed}" for kind in (".csv", ".tsv", ".txt") for packed in ("", ".gz")]

_DELIMITERS = "\t,;|"
_HEAD_LINES = 30
_LARGEST_CELL = 2**24
_TOTAL = r"(?i)(grand )?totals?:?|sum"
# "#ai" may be an id, so a comment's sign must stand apart.
_NO_DATA = re.compile(r"[\s,;|]*$|[#%]+(\s|$)|%%|sep=.$|```")


@dataclass(frozen=True)
class Layout:
    """How a file's rows are split, and its header if it has one."""

    delimiter: str
    lines_above: int = 0
    header: list[str] | None = None


def stem_of(path: Path) -> str:
    """A file's name without the suffixes for format and compression."""
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, which may be gzipped, with their line ends."""
    try:
        with io.TextIOWrapper(_open(path), encoding="utf-8-sig", newline="") as lines:
            yield from lines
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> Layout | None:
    """The first of a file's top lines that is a header, which also settles the delimiter."""
    lines = list(islice(read_lines(path), _HEAD_LINES))
    for number, line in enumerate(lines):
        # A line with no delimiter can only be the header of one column.
        delimiters = [each for each in _DELIMITERS if each in line] or _spaces_or_comma(path, line)
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            # A comment such as "# source<tab>target" may be the only header.
            if not is_header(cells := _cells(line.lstrip("#").lstrip(" "), delimiter)):
                continue
            above = "" if number == 0 or _is_blank(lines[number - 1]) else lines[number - 1]
            if sum(map(bool, _cells(above, delimiter))) == len(cells):
                raise InputError(
                    f"{path}, row {number + 1} looks like a header, but the row above it looks "
                    "like data. Make the header the first row."
                )
            return Layout(delimiter, number + 1, cells)
    return None


def guess_layout(path: Path) -> Layout:
    """For a file with no known header: the delimiter that splits most of its top lines alike."""
    lines = list(islice((line for line in read_lines(path) if not _is_blank(line)), _HEAD_LINES))
    if not lines:
        raise InputError(f"{path} is empty. Export it again.")

    def evenness(delimiter: str) -> int:
        widths = [len(_cells(line, delimiter)) for line in lines]
        return max((widths.count(width) for width in widths if width > 1), default=0)

    best = max(_DELIMITERS, key=evenness)
    above = sum(1 for _ in takewhile(_is_blank, read_lines(path)))
    return Layout(best if evenness(best) else _spaces_or_comma(path, lines[0])[0], above)


def _spaces_or_comma(path: Path, line: str) -> list[str]:
    spaced = " " in line.strip() and not re.search(r"(?i)\.[ct]sv(\.gz)?$", path.name)
    return [" " if spaced else ","]


def _is_blank(line: str) -> bool:
    return bool(_NO_DATA.match(line.rstrip("\r\n")))


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line.rstrip("\r\n")
    return [cell.strip() for cell in next(_reader([line], delimiter), [])]


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(_LARGEST_CELL, csv.field_size_limit()))
    return csv.reader(lines, delimiter=delimiter, strict=strict)


def read_cells(path: Path, layout: Layout) -> Sheet:
    """The rows below the header, trimmed, with null for an empty cell and no blank rows.

    The columns are named "0", "1" and so on, since a header may repeat a name or leave it out.
    """
    body = _Body(path, layout)
    table = body.parse()
    if any(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in table.columns):
        # A stray quote would have swallowed the rows after it, and Arrow does not object.
        body.check(quotes=True)
    columns = list(map(_tidy, table.columns))
    table = pa.table(columns, table.column_names)
    if all(column.null_count for column in columns):
        table = table.filter(reduce(pc.or_, (column.is_valid() for column in columns)))
    for last in table[-1:].to_pylist():
        if None in last.values() and re.fullmatch(_TOTAL, last["0"] or ""):
            raise InputError(f"{body.place(len(table) - 1)} looks like a row of totals. Remove it.")
    return Sheet(table, path, body.place)


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    column = pc.utf8_trim_whitespace(column)
    if not pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        # An accent may be stored apart from its letter, which would make two nodes of one.
        column = pc.utf8_normalize(column, "NFC")
    return pc.if_else(pc.equal(column, ""), None, column)


class _Body:
    """A file below its header. Arrow parses it; the slower `csv` module finds rows for messages."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self.delimiter, self.start = path, layout.delimiter, layout.lines_above
        self.width = len(layout.header or _cells(next(self._filled(), ""), self.delimiter))

    def _filled(self) -> Iterator[str]:
        return (line for line in self._lines() if line.strip())

    def _lines(self) -> Iterator[str]:
        lines = islice(read_lines(self.path), self.start, None)
        if self.delimiter != " ":
            return lines
        return ("\n" if _is_blank(line) else " ".join(line.split()) + "\n" for line in lines)

    def parse(self) -> pa.Table:
        types = {str(number): pa.string() for number in range(self.width)}
        if not any(self._filled()):
            return pa.schema(types).empty_table()
        if self.delimiter == " ":
            stream, skip = pa.BufferReader("".join(self._lines()).encode()), 0
        else:
            stream, skip = _open(self.path), self.start
        # No threads: Arrow's would call the row handler, and may outlive the interpreter.
        reading = pyarrow.csv.ReadOptions(
            column_names=list(types), skip_rows=skip, block_size=_LARGEST_CELL, use_threads=False
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "skip" if _is_blank(row.text) else "error",
        )
        try:
            with stream:
                converting = pyarrow.csv.ConvertOptions(column_types=types)
                return pyarrow.csv.read_csv(stream, reading, parsing, converting)
        except (pa.ArrowInvalid, OSError) as error:
            self.check(quotes=False)
            raise InputError(f"Cannot read {self.path}: {error}") from None

    def check(self, quotes: bool) -> None:
        for number, cells in self._rows(quotes):
            if len(cells) != self.width:
                raise InputError(
                    f"{self.path}, row {number}: {len(cells)} cells where {self.width} were "
                    "expected. Remove the row if it is no data, or check its quotes and separators."
                )

    def place(self, row: int) -> str:
        number, _ = next(islice(self._rows(strict=False), row, None))
        return f"{self.path}, row {number}"

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, each with its number as a spreadsheet shows it."""
        number = self.start
        try:
            for cells in _reader(self._lines(), self.delimiter, strict):
                number += 1
                skipped = len(cells) != self.width and _is_blank(self.delimiter.join(cells))
                if any(map(str.strip, cells)) and not skipped:
                    yield number, cells
        except csv.Error:
            raise InputError(
                f"{self.path}, row {number + 1}: a quote is not closed where its cell ends. "
                'Put the cell in quotes, and write each quote inside it as "".'
            ) from None
