import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hetvec.connectors.files.output import check_output, csv_bytes, write_table
from hetvec.errors import InputError


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def test_both_formats_keep_ids_and_vectors_exact(tmp_path):
    ids = ["007", "NA", "-5", "@ada", "-x7_b-c", 'a,"b"\nc', "é", "1e5"]
    vectors = np.random.default_rng(0).standard_normal((len(ids), 3), np.float32)
    table = pa.table({"id": ids, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 3)})

    write_table(table, tmp_path / "new" / "out.csv")
    write_table(table, tmp_path / "out.parquet")

    written = rows((tmp_path / "new" / "out.csv").read_bytes())
    assert [row["id"] for row in written] == ids
    assert (np.float32([json.loads(row["vector"]) for row in written]) == vectors).all()
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == table.to_pydict()


@pytest.mark.parametrize("text", ["=A1", "+SUM(A1)", "-2+3", "@SUM(1)", "\t=1", " =1", "'=1"])
def test_formulas_stay_text(text):
    table = pa.table({"id": [text], "name": [text], text: [-1.5], "tags": [[text]]})

    (row,) = rows(csv_bytes(table))

    safe = f"'{text}"
    assert row == {"id": safe, "name": safe, safe: "-1.5", "tags": json.dumps([text])}


def test_empty_table_keeps_its_header():
    assert csv_bytes(pa.table({"id": pa.array([], pa.string())})) == b'"id"\n'


def test_bad_paths_are_refused_early(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    for name in ("out.xlsx", "folder.csv", "file/out.csv"):
        with pytest.raises(InputError):
            check_output(tmp_path / name)
