"""Give each node one type, however many labels it has."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from hetvec.connectors.database.keys import UNLABELLED

Labels = frozenset[str]


def choose_types(
    counts: Mapping[Labels, int], preferred: Sequence[str] = (), keyed: Collection[str] = ()
) -> dict[Labels, str]:
    """The type for each set of labels, given how many nodes have each set.

    It is the first `preferred` label, or else the commonest that is no umbrella. So Person beats
    Actor, and Drug beats an Entity that is also on every disease. `keyed` labels win a tie.
    """
    sizes: Counter[str] = Counter()
    by_label: dict[str, dict[Labels, int]] = defaultdict(dict)
    for labels, count in counts.items():
        for label in labels:
            sizes[label] += count
            by_label[label][labels] = count
    ranked = sorted(sizes, key=lambda label: (-sizes[label], label not in keyed, label))
    labelled = sum(count for labels, count in counts.items() if labels)
    umbrellas = [label for label in ranked if _is_umbrella(by_label[label], ranked, labelled)]
    # Among umbrellas the narrowest says most.
    order = [*preferred, *(label for label in ranked if label not in umbrellas), *umbrellas[::-1]]
    return {labels: min(labels, key=order.index, default=UNLABELLED) for labels in counts}


def _is_umbrella(counts: Mapping[Labels, int], ranked: list[str], labelled: int) -> bool:
    """Whether most of a label's nodes have a narrower label, and those are separate kinds of thing.

    `counts` has the sets that hold the label. A label that every node has tells nothing, so the
    kinds under it may overlap.
    """
    size, shared = sum(counts.values()), frozenset.intersection(*counts)
    narrower = [(labels - shared, count) for labels, count in counts.items() if labels != shared]
    if 2 * sum(count for _, count in narrower) <= size:
        return False
    chosen = {min(kinds, key=ranked.index) for kinds, _ in narrower}
    separate = len(chosen) > 1 and all(len(kinds & chosen) == 1 for kinds, _ in narrower)
    return separate or size == labelled
