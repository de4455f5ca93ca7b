"""Read the selected nodes, with their types, keys and properties."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetvec.connectors.database.addresses import Positions, joined
from hetvec.connectors.database.columns import settle_columns, with_time
from hetvec.connectors.database.fingerprints import take_prints
from hetvec.connectors.database.key_choice import as_key, key_candidates
from hetvec.connectors.database.keys import ELEMENT_IDS, UNLABELLED, node_pattern
from hetvec.connectors.database.labels import Labels, choose_types
from hetvec.connectors.database.locate import locate
from hetvec.connectors.database.ownership import PUBLICATION, Ownership
from hetvec.connectors.database.queries import TypeQuery
from hetvec.connectors.database.scan import NODE, Scan, Scanner
from hetvec.connectors.database.schema import Names, unique_constraints
from hetvec.connectors.database.selection import Selection
from hetvec.connectors.database.values import Values
from hetvec.errors import SettingsError, unknown
from hetvec.graph.graph import Nodes
from hetvec.models.parallel import in_parallel


@dataclass
class _Group:
    """The nodes that have one set of labels, and every property name among them."""

    batches: list[np.ndarray] = field(default_factory=list)
    names: set[str] = field(default_factory=set)

    def addresses(self) -> np.ndarray:
        # Scans of two selected labels both return a node that has both.
        ordered = np.sort(joined(self.batches))
        return ordered[np.diff(ordered, prepend=-1) > 0]


def read_nodes(
    scanner: Scanner, selection: Selection, queries: Sequence[TypeQuery]
) -> tuple[dict[str, tuple[Nodes, np.ndarray]], Counter[str]]:
    """By type, the nodes in order of id and their addresses; and counts of those left out."""
    reader = _NodeReader(scanner, selection, queries)
    return reader.read(), reader.dropped


class _NodeReader:
    def __init__(
        self, scanner: Scanner, selection: Selection, queries: Sequence[TypeQuery]
    ) -> None:
        self._scanner, self._selection = scanner, selection
        self.dropped: Counter[str] = Counter()
        self._constraints = unique_constraints(scanner.database)
        self._defined = {query.name: self._run(query) for query in queries}
        # For those types, the ones that their nodes would have had.
        self._stored: dict[str, tuple[str, ...]] = {}
        self._groups = self._census()
        # After the census, so that a publisher who starts meanwhile is known.
        self._owned = Ownership.read(scanner.database)

    def read(self) -> dict[str, tuple[Nodes, np.ndarray]]:
        members = {labels: group.addresses() for labels, group in self._groups.items()}
        self._sizes = {labels: len(addresses) for labels, addresses in members.items()}
        self.dropped["nodes that hetvec wrote"] += self._owned.nodes
        if self._selection.labels:
            others = self._scanner.count(NODE) - self._owned.nodes - sum(self._sizes.values())
            self.dropped["nodes not selected"] += max(others, 0)
        # Before any are left out, so that a filter does not change the types of the rest.
        types = choose_types(self._sizes, self._selection.labels, self._constraints)
        self._leave_out(members)
        by_type: dict[str, dict[Labels, np.ndarray]] = defaultdict(dict)
        for labels, addresses in members.items():
            for name, (returned, _) in self._defined.items():
                if (taken := np.isin(addresses, returned)).any():
                    by_type[name][labels], addresses = addresses[taken], addresses[~taken]
            if len(addresses):
                by_type[types[labels]][labels] = addresses
        for name in self._defined.keys() & by_type.keys():
            self._stored[name] = tuple(sorted({types[labels] for labels in by_type[name]}))
        for label in self._selection.keys.keys() - by_type.keys():
            raise SettingsError(f"In keys: {unknown('node type', label, by_type)}")
        read = {}
        for label, nodes, addresses, dropped in in_parallel(
            lambda each: self._read_type(*each), sorted(by_type.items()), self._scanner.threads
        ):
            self.dropped += dropped
            if len(nodes):
                read[label] = nodes, addresses
        return read

    def _run(self, query: TypeQuery) -> tuple[np.ndarray, dict[str, Values]]:
        [addresses], values, empty = query.run(self._scanner)
        self.dropped["query rows with a null node"] += empty
        if values and (repeats := len(addresses) - len(np.unique(addresses))):
            raise SettingsError(
                f"The query for {query.name} returns a node again in {repeats:,} rows, so its "
                f"{', '.join(values)} would have several values. Aggregate them, as with count()."
            )
        return addresses, values

    def _scan_of(self, label: str | None) -> Scan:
        if label in self._defined:
            wanted = np.unique(self._defined[label][0])
            where = f"{self._scanner.function}(x) IN $wanted"
            parameters = {"wanted": self._scanner.parameter(wanted)}
            return Scan(NODE, len(wanted), where=where, parameters=parameters)
        pattern = node_pattern("x", label or UNLABELLED)
        return Scan(pattern, self._scanner.count(pattern))

    def _census(self) -> dict[Labels, _Group]:
        groups: dict[Labels, _Group] = defaultdict(_Group)
        selected = self._selection.labels
        for label in dict.fromkeys([*selected, *self._defined]) if selected else [None]:
            request = self._scan_of(label)._replace(groups=["labels(x)", "keys(x)"])
            for (labels, names), [addresses], _ in self._scanner.scan(request):
                if PUBLICATION not in labels and not (label == UNLABELLED and labels):
                    groups[frozenset(labels)].batches.append(addresses)
                    groups[frozenset(labels)].names.update(names)
        return groups

    def _leave_out(self, members: dict[Labels, np.ndarray]) -> None:
        for labels in list(members):
            if (labels or frozenset([UNLABELLED])).intersection(self._selection.exclude_labels):
                self.dropped["nodes not selected"] += len(members.pop(labels))
        for label, condition in self._selection.where.items():
            affected = [labels for labels in members if label in (labels or [UNLABELLED])]
            if affected:
                passes = f"EXISTS {{ WITH x AS n MATCH (n) WHERE (\n{condition}\n) }}"
                passing = self._scanner.find(self._scan_of(label)._replace(where=passes))
                for labels in affected:
                    kept = np.isin(members[labels], passing)
                    self.dropped["nodes that fail a condition"] += int(np.sum(~kept))
                    members[labels] = members[labels][kept]

    def _read_type(
        self, label: str, members: dict[Labels, np.ndarray]
    ) -> tuple[str, Nodes, np.ndarray, Counter[str]]:
        carried = frozenset(self._stored.get(label, [label])).union(*members)
        names = {
            name
            for labels in members
            for name in self._groups[labels].names
            if not self._owned.owns(name, carried)
        }
        candidates = self._key_candidates(label, names, members)
        kept = {name for name in names if self._selection.keeps_property(label, name)}
        wanted = sorted(kept.union(*candidates))
        addresses = joined(list(members.values()))
        found, columns = self._scanner.values(NODE, addresses, names=wanted)
        values = dict(zip(wanted, columns, strict=True))
        if candidates:
            # A node deleted between its seek and its read would pass for one that lacks the key.
            unsure = found & ~np.all([values[name].present() for name in candidates[0]], axis=0)
            found[unsure] = self._scanner.values(NODE, addresses[unsure])[0]

        rows = np.flatnonzero(found)
        keys = {name: values[name].take(rows) for name in set().union(*candidates)}
        nodes = self._identify(label, candidates, keys)
        if nodes is None:
            prints = take_prints(self._scanner, self._owned, addresses[rows])
            key = replace(ELEMENT_IDS, labels=self._stored.get(label, ()))
            nodes = Nodes(prints.element_ids, key=key, fingerprints=prints.fingerprints)
            nodes, rows = nodes.take(np.flatnonzero(prints.found)), rows[prints.found]
        dropped = Counter({"nodes deleted during extraction": len(addresses) - len(rows)})

        order = pc.array_sort_indices(nodes.ids).to_numpy()
        nodes, rows = nodes.take(order), rows[order]
        if nodes.key.properties == ("id",):
            kept.discard("id")
        taken = {name: values.pop(name).take(rows) for name in kept}
        if label in self._defined:
            returned, added = self._defined[label]
            places = Positions(returned).of(addresses[rows])
            taken |= {k: v.take(places) for k, v in added.items() if k not in nodes.key.properties}
        properties = settle_columns(taken, dropped, verbatim=nodes.key.properties)
        if label in self._selection.time:
            properties = with_time(properties, label, self._selection.time[label])
        other_labels = _other_labels(label, members, rows)
        nodes = replace(nodes, properties=properties, other_labels=other_labels)
        return label, nodes, addresses[rows], dropped

    def _key_candidates(
        self, label: str, names: set[str], members: dict[Labels, np.ndarray]
    ) -> list[Names]:
        if label in self._selection.keys:
            chosen = self._selection.keys[label]
            for name in set(chosen) - names:
                raise SettingsError(f"In keys: {unknown(f'property of {label}', name, names)}")
            return [chosen] if chosen else []
        if label == UNLABELLED:
            return []
        shared = frozenset.intersection(*members)
        constrained = [key for each in shared for key in self._constraints.get(each, [])]
        return key_candidates(label, names, constrained)

    def _identify(
        self, label: str, candidates: list[Names], values: dict[str, Values]
    ) -> Nodes | None:
        """Ids under the first candidate that is a key, among all nodes that carry the label."""
        for names in candidates:
            outcome = as_key(names, values)
            if not isinstance(outcome, str):
                key = replace(outcome[0], labels=self._stored.get(label, ()))
                nodes, stored = Nodes(outcome[1], key=key), key.labels or (label,)
                if (
                    (len(stored) == 1 and names in self._constraints.get(stored[0], []))
                    or self._carriers(stored) == len(nodes)
                    or not locate(self._scanner, label, nodes).ambiguous
                ):
                    return nodes
                outcome = "nodes outside this type or selection have the same values"
            if label in self._selection.keys:
                raise SettingsError(
                    f"({', '.join(names)}) is no key for {label}: {outcome}. Name other "
                    "properties in keys, or [] to use element ids."
                )
        return None

    def _carriers(self, labels: Names) -> int | None:
        """How many nodes have any of these labels, if the census met them all."""
        if not set(labels) <= set(self._selection.labels or labels):
            return None
        return sum(size for each, size in self._sizes.items() if not each.isdisjoint(labels))


def _other_labels(
    label: str, members: dict[Labels, np.ndarray], rows: np.ndarray
) -> pa.Array | None:
    others = [sorted(labels - {label}) for labels in members]
    if not any(others):
        return None
    group = np.repeat(np.arange(len(members)), [len(each) for each in members.values()])
    return pa.array(others, pa.list_(pa.string())).take(group[rows])
