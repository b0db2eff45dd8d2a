"""The data tests that a team would have written before it had contracts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from random import Random
from typing import Any

from .plan import Domain, Relation

CUSTOM_GENERIC = """\
{% test at_least(model, column_name, bound) %}
select * from {{ model }} where {{ column_name }} < {{ bound }}
{% endtest %}
"""
WARN = {"severity": "warn"}


@dataclass(frozen=True)
class Generic:
    relation: Relation
    column: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)

    def entry(self) -> str | dict[str, Any]:
        body = {
            key: value for key, value in [("arguments", self.arguments), ("config", self.config)] if value
        }
        return {self.name: body} if body else self.name


def singular_tests(domain: Domain) -> dict[str, str]:
    """SQL by file name: one test that reads one model, and some that reconcile two."""
    first = domain.layer("gold")[0]
    tests = {
        f"assert_{first.name}_are_dated": (
            f"select * from {{{{ {first.ref} }}}}\nwhere created_on < date '2020-01-01'\n"
        )
    }
    for n, summary in enumerate(domain.layer("summary")[:4]):
        tests[f"assert_{summary.name}_add_up"] = (
            ("{{ config(severity='warn') }}\n" if n % 2 else "")
            + f"select sum(amount) as total from {{{{ {summary.ref} }}}}\n"
            + f"having sum(amount) <> (select sum(amount) from {{{{ {summary.reads[0].ref} }}}})\n"
        )
    return tests


def generic_tests(domain: Domain, count: int, random: Random) -> list[Generic]:
    """Drawn from each kind in turn, so that a small domain has every kind too."""
    kinds = [list(kind(domain)) for kind in (_keys, _required, _value_lists, _references)]
    for tests in kinds:
        random.shuffle(tests)
    in_turn = (test for turn in zip_longest(*kinds) for test in turn if test)
    return list(islice(chain(_unusual(domain), in_turn), count))


def _unusual(domain: Domain) -> Iterator[Generic]:
    seed = domain.layer("seed")[0]
    yield Generic(seed, seed.key, "unique")
    for raw, staging, gold in islice(
        zip(*map(domain.layer, ("raw", "staging", "gold")), strict=True), 1, None, 6
    ):
        status = next(column for column in gold.columns if column.name == "status")
        yield Generic(raw, raw.key, "not_null")
        yield Generic(staging, "note", "not_null", config=WARN)  # does warn: some notes are missing
        yield Generic(staging, "amount", "at_least", {"bound": 0})
        yield Generic(gold, "amount", "at_least", {"bound": 1}, WARN)
        # Passes only with its `where`, so losing the filter would show.
        where = {"where": f"status = '{status.values[0]}'"}
        yield Generic(gold, "note", "not_null", config=where)
        yield Generic(gold, gold.key, "not_null")
        yield Generic(gold, gold.key, "unique")


def _keys(domain: Domain) -> Iterator[Generic]:
    for relation in domain.layer("raw", "staging", "intermediate", "summary"):
        yield Generic(relation, relation.key, "unique")


def _required(domain: Domain) -> Iterator[Generic]:
    for relation in domain.layer("seed", "staging", "intermediate", "summary"):
        yield Generic(relation, relation.key, "not_null")
    for relation in domain.layer("gold"):
        yield Generic(relation, "created_at", "not_null")


def _value_lists(domain: Domain) -> Iterator[Generic]:
    for n, relation in enumerate(domain.layer("raw", "gold")):
        statuses = next(column.values for column in relation.columns if column.name == "status")
        values = [status.replace("'", "''") for status in statuses]  # dbt quotes them, and escapes nothing
        yield Generic(relation, "status", "accepted_values", {"values": values}, {} if n % 5 else WARN)


def _references(domain: Domain) -> Iterator[Generic]:
    columns = [(r, column) for r in domain.layer("raw", "gold") for column in r.columns if column.parent]
    for n, (relation, column) in enumerate(columns):
        parent = domain.parent(relation, column)
        arguments = {"to": parent.ref, "field": parent.key}
        yield Generic(relation, column.name, "relationships", arguments, {} if n % 7 else WARN)
