"""Work out what a path holds, and read it."""

from dataclasses import replace
from pathlib import Path

from hetvec.connectors.files import delimited
from hetvec.connectors.files.academic.reading import academic_files, holds_json, read_academic
from hetvec.connectors.files.headers import read_listing
from hetvec.connectors.files.loose import named_like_a_table, read_loose
from hetvec.connectors.files.neo4j_admin import admin_header, read_neo4j_admin
from hetvec.connectors.files.ogb import raw_folder, read_ogb
from hetvec.errors import InputError
from hetvec.graph.folder import read_folder, read_parquet
from hetvec.graph.graph import Graph
from hetvec.graph.manifest import FILE_NAME
from hetvec.graph.tables import Sheet

DATASETS = ("demo", "hetionet")
_TABLES = (".parquet", *delimited.SUFFIXES)
_NOT_TABLES = {".xls", ".xlsx", ".ods", ".zip", ".tar", ".dump", ".cypher", ".graphml", ".gml"}
_NOT_TABLES |= {".gexf", ".nt", ".ttl", ".rdf", ".owl", ".xml", ".mtx", ".pt", ".npz", ".pkl"}
_FORMATS = (
    "hetvec reads graph folders, CSV or TSV tables of nodes and edges (also with neo4j-admin "
    "headers), edge lists, triples, OGB raw folders, and OpenAlex or OAG JSON lines."
)


def open_graph(source: str | Path) -> Graph:
    """Read a graph from a folder or a file, or else from the data set of that name."""
    path = Path(source).expanduser()
    if not path.exists():
        if str(source) in DATASETS:
            return _dataset(str(source))
        raise InputError(
            f"There is no file, folder or data set named {str(source)!r}. "
            f"Check the path. The data sets are: {', '.join(DATASETS)}."
        )
    graph = _read_folder(path) if path.is_dir() else _read_file(path)
    if not graph.num_nodes:
        raise InputError(f"{path} holds no nodes or edges: it is empty.")
    return graph


def _dataset(name: str) -> Graph:
    # Imported here because the data sets are read with this package.
    from hetvec.connectors.datasets.demo import demo_graph
    from hetvec.connectors.datasets.hetionet import hetionet_graph

    return {"demo": demo_graph, "hetionet": hetionet_graph}[name]()


def _read_file(path: Path) -> Graph:
    if any(suffix.lower() in _NOT_TABLES for suffix in path.suffixes):
        raise InputError(f"Cannot read {path}. Unpack or convert it first: {_FORMATS}")
    if _is_text(path) and holds_json(path):
        return read_academic([path])
    return read_neo4j_admin([path]) if _is_admin(path) else read_loose([path])


def _read_folder(folder: Path) -> Graph:
    if raw := raw_folder(folder):
        return read_ogb(raw)
    laid_out = [path for part in ("nodes", "edges") for path in _tables(folder, f"{part}/*")]
    if laid_out and not any(map(_is_admin, laid_out)):
        return read_folder(folder, _read_part, _TABLES)
    if laid_out or any(map(_is_admin, _tables(folder, "*"))):
        paths, read = _tables(folder, "*") + _tables(folder, "*/*"), read_neo4j_admin
    elif academic := academic_files(folder):
        return read_academic(academic)
    else:
        paths, read = _tables(folder, "*"), read_loose

    notes = [
        path
        for path in paths
        if path.suffix.lower() == ".txt" and not named_like_a_table(path) and not _is_admin(path)
    ]
    if len(notes) == len(paths):
        if (folder / FILE_NAME).is_file():
            return read_folder(folder, _read_part, _TABLES)
        raise InputError(f"Found no graph in {folder}. {_FORMATS}")
    graph = read([path for path in paths if path not in notes])
    return replace(graph, dropped={f"{path.name}, which was taken for notes": 1 for path in notes})


def _read_part(path: Path) -> Sheet:
    if not _is_text(path):
        return read_parquet(path)
    return read_listing(path, "edges" if path.parent.name == "edges" else "nodes").sheet


def _tables(folder: Path, pattern: str) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.name.lower().endswith(_TABLES) and not path.name.startswith((".", "~$"))
    ]


def _is_text(path: Path) -> bool:
    return path.suffix.lower() != ".parquet"


def _is_admin(path: Path) -> bool:
    return _is_text(path) and admin_header(path) is not None
