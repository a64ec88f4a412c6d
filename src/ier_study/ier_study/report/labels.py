"""Labels that distinguish runs by as few of their conditions as possible."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from ier_study.conditions import UNSET, Conditions, compute_digest
from ier_study.grouping import group_by
from ier_study.report.run_results import RunResults

_MAX_LIST_CHARACTERS = 40  # A longer list is shown as its digest.


def join_labels(*parts: str) -> str:
    """Join the non-empty `parts` with spaces."""
    return " ".join(filter(None, parts))


def label_tasks(runs: Sequence[RunResults]) -> dict[RunResults, str]:
    """Return each run's Env name, followed by the task conditions that vary under that name.

    Each format describes a task by its own keys, so only runs of one format are compared.
    """
    groups = group_by(runs, lambda run: (run.task["env"], run.is_reference))
    return {
        run: join_labels(env, variant)
        for (env, _), group in groups.items()
        for run, variant in label_differences({run: run.task for run in group}).items()
    }


def find_majority_terms(groups: Iterable[Iterable[Conditions]]) -> set[str]:
    """Return each name=value that most variants of a group have, unless another group's differs.

    Labels omit these terms, so that a method keeps its label on a task that has more variants.
    """
    majority_items = set()
    for group in groups:
        variants = {frozenset(conditions.items()) for conditions in group}
        counts = Counter(item for variant in variants for item in variant)
        majority_items |= {item for item, count in counts.items() if count > len(variants) / 2}
    items_by_name = group_by(majority_items, lambda item: item[0])
    return {_format_term(*items[0]) for items in items_by_name.values() if len(items) == 1}


def label_differences(
    conditions: Mapping[RunResults, Conditions], omitted_terms: Container[str] = ()
) -> dict[RunResults, str]:
    """Return labels of name=value terms that are equal only where the `conditions` are equal."""
    labels = dict.fromkeys(conditions, "")
    for name in dict.fromkeys(name for values in conditions.values() for name in values):
        terms = {
            run: _format_term(name, values.get(name, UNSET)) for run, values in conditions.items()
        }
        extended_labels = {
            run: labels[run] if term in omitted_terms else join_labels(labels[run], term)
            for run, term in terms.items()
        }
        if len(set(extended_labels.values())) > len(set(labels.values())):
            labels = extended_labels
    return labels


def _format_term(name: str, value: str) -> str:
    if name != "env_options" and value.startswith("[") and len(value) > _MAX_LIST_CHARACTERS:
        value = compute_digest(value)
    return f"{name.removeprefix('meaning.')}={value}"
