"""64-bit hashes of values, nodes and whole graphs, which row order does not affect.

Stored runs and splits depend on these numbers, so they must stay the same in every release.
"""

from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.graph.graph import Columns, Graph, Nodes, Relation

# SplitMix64's step and multipliers, which the kernels' random numbers share.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_BLOCK_BYTES = 1 << 17  # Keeps the temporary arrays in the processor's cache.


def mix(values: np.ndarray) -> np.ndarray:
    """Scramble uint64 values one to one (SplitMix64)."""
    mixed = values + GOLDEN
    mixed ^= mixed >> np.uint64(30)
    mixed *= MULTIPLIERS[0]
    mixed ^= mixed >> np.uint64(27)
    mixed *= MULTIPLIERS[1]
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_text(*parts: str) -> np.uint64:
    digest = blake2b("\0".join(parts).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def hash_column(column: pa.Array) -> np.ndarray:
    """One uint64 for each value of any Arrow type; nulls give 0."""
    if not len(column):
        return np.empty(0, np.uint64)
    rows = max(1, len(column) * _BLOCK_BYTES // max(column.nbytes, 1))
    if rows >= len(column):
        return _hash_block(column)
    blocks = (column.slice(start, rows) for start in range(0, len(column), rows))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return np.concatenate(list(pool.map(_hash_block, blocks)))


def node_keys(graph: Graph, label: str) -> np.ndarray:
    """A uint64 for each of a label's nodes, which depends on its label and id alone."""
    return mix(hash_column(graph.nodes[label].ids) ^ hash_text(label))


def all_node_keys(graph: Graph) -> np.ndarray:
    """The `node_keys` of every label, in the graph's index order."""
    return np.concatenate([np.empty(0, np.uint64), *(node_keys(graph, x) for x in graph.nodes)])


def indices_of_keys(graph: Graph, keys: np.ndarray) -> np.ndarray:
    """The index of the node that has each key, or -1 where there is none."""
    found = pc.index_in(pa.array(keys), pa.array(all_node_keys(graph)))
    return found.fill_null(-1).to_numpy()


def hash_edges(graph: Graph, relation: Relation, ids: dict[str, np.ndarray]) -> np.ndarray:
    """One uint64 for each edge, from its relation, properties and ends' hashed `ids`."""
    edges = graph.edges[relation]
    source = mix(ids[relation.source] ^ hash_text(*relation))[edges.source]
    return _with_columns(mix(source + ids[relation.target][edges.target]), edges.properties)


def hash_nodes(nodes: Nodes, ids: np.ndarray) -> np.ndarray:
    """One uint64 for each node, from its hashed id and all that is known of it but its edges."""
    identity = {"\0labels": nodes.other_labels, "\0fingerprint": nodes.fingerprints}
    known = {name: column for name, column in identity.items() if column is not None}
    return _with_columns(ids, {**nodes.properties, **known})


def fingerprint(graph: Graph) -> str:
    """A name for the graph's content: keys, properties and edges, in any order."""
    ids = {label: hash_column(nodes.ids) for label, nodes in graph.nodes.items()}
    sums: list[tuple[object, ...]] = []
    for label, nodes in sorted(graph.nodes.items()):
        total = int(hash_nodes(nodes, ids[label]).sum())
        sums.append((label, nodes.key.properties, nodes.key.types, total))
    for relation in sorted(graph.edges):
        sums.append((*relation, int(hash_edges(graph, relation, ids).sum())))
    if graph.graphs is not None:
        columns = {name: graph.graphs[name].combine_chunks() for name in graph.graphs.column_names}
        sums.append((int(_with_columns(hash_column(columns["id"]), columns).sum()),))
    return blake2b(ascii(sums).encode(), digest_size=16).hexdigest()


def _with_columns(hashes: np.ndarray, columns: Columns) -> np.ndarray:
    # A null adds nothing, so a property that one node gains leaves the others' hashes alone.
    total = np.zeros_like(hashes)
    for name, column in columns.items():
        total += hash_column(column) * (hash_text(name) | np.uint64(1))
    return mix(hashes + total)


def _hash_block(column: pa.Array) -> np.ndarray:
    kind, types = column.type, pa.types
    if types.is_null(kind):
        return np.zeros(len(column), np.uint64)
    if types.is_dictionary(kind):
        return _hash_block(column.dictionary_decode())
    if types.is_struct(kind):
        fields = {field.name: column.field(field.name) for field in kind}
        hashes = _with_columns(np.zeros(len(column), np.uint64), fields)
    elif types.is_nested(kind):
        lengths = column.value_lengths().fill_null(0).to_numpy()
        hashes = _hash_sequences(_hash_block(column.flatten()), lengths)
    elif types.is_boolean(kind):
        return _hash_block(column.cast(pa.uint8()))
    elif types.is_primitive(kind) and kind.bit_width <= 64:
        # Widened, so that a number hashes the same in a file and after a trip through Neo4j.
        if types.is_floating(kind) or types.is_signed_integer(kind):
            column = column.cast(pa.float64() if types.is_floating(kind) else pa.int64())
        bits = column.view(pa.type_for_alias(f"uint{column.type.bit_width}"))
        hashes = mix(bits.fill_null(0).to_numpy().astype(np.uint64))
    else:
        binary = types.is_binary(kind) or types.is_large_binary(kind)
        data = (column if binary else column.cast(pa.large_string())).cast(pa.large_binary())
        _, offsets, content = (data := data.fill_null(b"")).buffers()
        ends = np.frombuffer(offsets, np.int64, len(data) + 1, 8 * data.offset)
        values = np.frombuffer(content, np.uint8)[ends[0] : ends[-1]]
        hashes = _hash_sequences(values.astype(np.uint64), np.diff(ends))
    if column.null_count:
        hashes[column.is_null().to_numpy(zero_copy_only=False)] = 0
    return hashes


def _hash_sequences(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    positions = np.arange(len(values)) - np.repeat(starts, lengths)
    terms = mix(values + positions.view(np.uint64) * GOLDEN)
    sums = np.zeros(len(lengths), np.uint64)
    sums[lengths > 0] = np.add.reduceat(terms, starts[lengths > 0])
    return mix(sums)
