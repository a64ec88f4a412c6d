"""Group items by a key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def group_by[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the `items` of each key, in order. Unlike itertools.groupby, it needs no sorting."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
