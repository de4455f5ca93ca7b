"""Give each node one type, however many labels it has."""

from collections import Counter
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
    for labels, count in counts.items():
        sizes.update(dict.fromkeys(labels, count))
    ranked = sorted(sizes, key=lambda label: (-sizes[label], label not in keyed, label))
    labelled = sum(count for labels, count in counts.items() if labels)
    umbrellas = [label for label in ranked if _is_umbrella(label, counts, sizes, ranked, labelled)]
    # Among umbrellas the narrowest says most.
    order = [*preferred, *(label for label in ranked if label not in umbrellas), *umbrellas[::-1]]
    return {labels: min(labels, key=order.index, default=UNLABELLED) for labels in counts}


def _is_umbrella(
    label: str, counts: Mapping[Labels, int], sizes: Counter[str], ranked: list[str], labelled: int
) -> bool:
    """Whether most of its nodes have a narrower label, and those are separate kinds of thing.

    A label that every node has tells nothing, so the kinds under it may overlap.
    """
    narrower = [
        (kinds, count)
        for labels, count in counts.items()
        if label in labels and (kinds := {kind for kind in labels if _differs(kind, label, counts)})
    ]
    if 2 * sum(count for _, count in narrower) <= sizes[label]:
        return False
    chosen = {min(kinds, key=ranked.index) for kinds, _ in narrower}
    separate = len(chosen) > 1 and all(len(kinds & chosen) == 1 for kinds, _ in narrower)
    return separate or sizes[label] == labelled


def _differs(kind: str, label: str, counts: Mapping[Labels, int]) -> bool:
    """Whether some node with `label` lacks `kind`."""
    return any(label in labels and kind not in labels for labels in counts)
