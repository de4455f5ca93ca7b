"""Work out the columns of an edge list or triple file that has no header we know."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.errors import InputError
from hetvec.graph.tables import Sheet

_NUMBER = r"^[+-]?[0-9.,]*[0-9]([eE][+-]?[0-9]+)?$"
_NO_NODE = r"(?i)^(text|label|type|weight|score|year|time|date)$|(name|title)$"


def name_columns(sheet: Sheet) -> tuple[Sheet, list[str], tuple[str, str] | None]:
    """The rows of data, a header for them, and the file's own names for the ends if it has any."""
    filled = [
        name for name in sheet.table.column_names if sheet.table[name].null_count < len(sheet.table)
    ]
    if filled[:2] == ["0", "1"]:
        sheet = replace(sheet, table=sheet.table.select(filled))
    if sheet.table.num_columns < 2:
        raise _unclear(sheet, "there is only one column")
    first = [column[0].as_py() or "" for column in sheet.table.columns]
    rest = sheet.take(np.arange(1, len(sheet.table)))
    if not _is_header(first, rest):
        return sheet, _roles(sheet), None
    if len(first) > 2 and re.search(r"(?i)^(r|p|rel|.*(relation|predicate|type).*)$", first[1]):
        header, ends = ["source", "type", "target", *first[3:]], (first[0], first[2])
    else:
        header, ends = ["source", "target", *first[2:]], (first[0], first[1])
    if any(re.search(_NO_NODE, name) for name in ends):
        raise _unclear(sheet, f"{ends[0]!r} and {ends[1]!r} are not the two ends of an edge")
    return rest, header, None if _one_kind(*ends) else ends


def _is_header(first: list[str], rest: Sheet) -> bool:
    columns = rest.table.columns
    recurs = any(pc.any(pc.is_in(column, pa.array(first[:3]))).as_py() for column in columns[:3])
    if recurs or not len(rest.table) or any(re.match(_NUMBER, cell) for cell in first):
        return False
    for cell, column in zip(first, columns, strict=True):
        if _all(column, _NUMBER) or (_all(column, "[0-9]") and not re.search("[0-9]", cell)):
            return True
    if not any(re.search("[0-9]", cell) for cell in first):
        raise _unclear(rest, f"the first row ({', '.join(first[:5])}) may be a header or an edge")
    # `gene1,gene2` is a header, unless the other ids are spelt that way too.
    return _one_kind(*first[:2]) and not _all(columns[0], f"^{re.escape(first[0][:-1])}")


def _one_kind(first: str, second: str) -> bool:
    """Names such as `gene1` and `gene2`, `user_a` and `user_b`, or single letters."""
    pair = f"{first}\n{second}"
    return bool(re.fullmatch(r"(?i)(.+)1\n\1[2]|(.+[_ ])a\n\2b|u\nv|h\nt|s\no", pair))


def _roles(sheet: Sheet) -> list[str]:
    columns = sheet.table.columns
    numeric = [_all(column, _NUMBER) for column in columns]
    if len(columns) == 2:
        return ["source", "target"]
    if len(columns) == 4 and all(numeric[2:]):
        return ["source", "target", "weight", "time"]
    if len(columns) > 3:
        raise _unclear(sheet, f"there are {len(columns)} columns and no known header")
    first, middle, last = columns
    if _mostly_numbers(last):
        few = pc.count_distinct(middle).as_py() <= pc.count_distinct(last).as_py()
        is_triple = numeric[0] and not numeric[1] and few
        return ["source", "type", "target"] if is_triple else ["source", "target", "weight"]
    if overlap(first, middle) and not overlap(first, last):
        return ["source", "target", "type"]
    return ["source", "type", "target"]


def overlap(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.is_in(first, pc.unique(second))).as_py())


def _all(column: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column[:1000], pattern)).as_py())


def _mostly_numbers(column: pa.ChunkedArray) -> bool:
    return (pc.mean(pc.match_substring_regex(column, _NUMBER)).as_py() or 0) > 0.5


def _unclear(sheet: Sheet, why: str) -> InputError:
    return InputError(
        f"Cannot tell what the columns of {sheet.path} are: {why}. Give it a header such as "
        "source,target or source,type,target for edges, or id,name for nodes."
    )
