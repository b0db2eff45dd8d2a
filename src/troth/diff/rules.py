"""Every kind of change under its permanent id, and the judge that applies these rules."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from troth.contract.model import Contract
from troth.diff.model import KINDS, Bump, Delta, Difference, Kind, Revision
from troth.project.waivers import Waiver

_ANNOUNCED = "The new major version announces it."
_GONE = "Whatever reads it will fail."
_OLD_NAME = "Whatever reads it by the old name will fail."


_BUMPS: tuple[Bump, ...] = ("none", "patch", "minor", "major")
_VERSION = re.compile(r"v?(\d{1,18}(?:\.\d{1,18})*)-?([^+]*)(?:\+.*)?")


@dataclass(frozen=True)
class Rule:
    """One kind of change, and what it is to consumers and to the producer."""

    consumer: Kind
    producer: Kind
    finds: str
    reason: str
    bump: Bump = "minor"
    """The part of the version that it raises when it is not breaking."""


def _addition(finds: str, reason: str) -> Rule:
    return Rule("additive", "additive", finds, reason)


def _weaker(finds: str, reason: str = "Consumers may rely on what is no longer promised.") -> Rule:
    return Rule("breaking", "compatible", finds, reason)


def _stronger(finds: str) -> Rule:
    return Rule("compatible", "breaking", finds, "Consumers lose nothing, and the producer has more to keep.")


def _different(finds: str, reason: str) -> Rule:
    return Rule("breaking", "breaking", finds, reason)


def _doubtful(finds: str, reason: str) -> Rule:
    return Rule("review", "review", finds, reason, "patch")


def _harmless(finds: str, bump: Bump = "patch") -> Rule:
    return Rule("compatible", "compatible", finds, "The data is not affected.", bump)


RULES = {
    "contract-added": _addition("A new contract.", "Nothing relied on it yet."),
    "contract-removed": _weaker(
        "A contract is deleted, without having been deprecated.", "Its consumers had no warning."
    ),
    "contract-retired": _weaker(
        "The status becomes `retired`, without having been `deprecated`.", "Its consumers had no warning."
    ),
    "contract-withdrawn": Rule(
        "compatible",
        "compatible",
        "A deprecated contract is retired or deleted.",
        "Its consumers were warned.",
        "none",
    ),
    "contract-unreleased": _weaker(
        "The status goes back to `draft` or `proposed`.", "A draft's tables need not exist."
    ),
    "contract-moved": _harmless("A contract's file has another path.", "none"),
    "contract-id-changed": _different(
        "Two files that were compared have different ids.",
        "Catalogs and histories know a contract by its id.",
    ),
    "contract-unreadable": _doubtful(
        "The base's version of a file cannot be read.", "What it promised is not known."
    ),
    "status-changed": _harmless("Any other change of `status`, or of `deprecated` on a table or column."),
    "server-added": _addition("A new server.", "The data stays where it was, too."),
    "server-removed": _weaker("A server is gone.", _GONE),
    "server-moved": _different(
        "A server's type, host, database, schema or path differs, also through `troth.toml` or `.env`.",
        "Consumers still read the old place.",
    ),
    "table-moved": _different(
        "With a base: dbt gives a table another alias, schema or database.",
        "Consumers still read the old place.",
    ),
    "table-added": _addition("A new table.", "Nothing relied on it yet."),
    "table-removed": _weaker("A table is gone.", _GONE),
    "table-renamed": _different("A table has another physical name.", _OLD_NAME),
    "column-added": _addition("A new column that may be NULL.", "What did consumers assume without it?"),
    "required-column-added": Rule(
        "additive",
        "breaking",
        "A new column that may not be NULL.",
        "The producer must fill it. What did consumers assume without it?",
    ),
    "column-removed": _weaker("A column is gone.", _GONE),
    "column-renamed": _different("A column has another physical name.", _OLD_NAME),
    "name-changed": _harmless(
        "A table, column or server has another logical name, and the same physical one."
    ),
    "type-changed": _different(
        "A column's type, date format or default zone differs.",
        "Readers and writers of the old type may fail, or misread it.",
    ),
    "type-widened": _weaker("A column's type is looser, or no longer stated."),
    "type-narrowed": _stronger("A column's type is stricter, or newly stated."),
    "key-changed": _different(
        "The primary key has other columns, or is gone.",
        "Joins and merges on the old key may lose or repeat rows.",
    ),
    "grain-changed": _different(
        "`dataGranularityDescription` says something else, or is gone.",
        "Counts and sums mean something else, though no query fails.",
    ),
    "unit-changed": _different(
        "The custom property `unit` or `currency` differs, or is gone.",
        "The numbers mean something else, though no query fails.",
    ),
    "promise-added": _stronger("A new promise about values, keys, rows or time."),
    "promise-strengthened": _stronger("A narrower list, bound, threshold or service level."),
    "severity-raised": _stronger("A rule that only warned now fails."),
    "promise-removed": _weaker("A promise is gone, and no other implies it."),
    "promise-weakened": _weaker("A wider list, bound, threshold or service level."),
    "severity-lowered": _weaker("A rule that failed now only warns."),
    "promise-changed": _different(
        "A promise allows something that it did not, and forbids something that it allowed.",
        "It is weaker for consumers, and stronger for the producer.",
    ),
    "pattern-changed": _doubtful(
        "A regular expression differs.", "Only a person can say whether it now allows more."
    ),
    "sql-rule-changed": _doubtful(
        "A rule's query differs, or with a base, the dbt macro that it runs.",
        "Only a person can say whether it now allows more.",
    ),
    "unchecked-promise-changed": _doubtful(
        "A custom rule differs, or a text rule, a price or an unmeasured service level differs or is gone.",
        "troth cannot compare the two.",
    ),
    "definition-changed": _doubtful(
        "An enum value's `label`, a `transformLogic`, or an option that troth does not know differs.",
        "Does a value now mean something else?",
    ),
    "end-of-life-changed": _doubtful(
        "An end of life or of support is set, moved or gone.", "Do consumers have time to move?"
    ),
    "classification-changed": _doubtful(
        "A column's `classification` differs.", "Who may read it may change."
    ),
    "model-sql-changed": _doubtful(
        "With a base: the SQL, a macro, a variable, a seed or a setting behind a table differs.",
        "Does it rewrite history, or change what a value means?",
    ),
    "history-rewritten": _different(
        "In the gate: existing rows of a table changed or went.",
        "Reports on the past will change, though no query fails.",
    ),
    "values-rescaled": _different(
        "In the gate: all the values of a column changed by one factor.",
        "Its unit has changed, though no query fails.",
    ),
    "rows-added": Rule(
        "compatible",
        "compatible",
        "In the gate: other code gives new rows, and changes none.",
        "History is kept.",
        "patch",
    ),
    "data-unchanged": _harmless("In the gate: other code gives the same rows.", "none"),
    "old-promise-broken": _weaker(
        "In the gate: the data breaks a promise of the base's contract.", "Consumers still rely on it."
    ),
    "retention-changed": _doubtful(
        "A `retention` is set, differs or is gone.",
        "A shorter one takes history from consumers, and a longer one keeps what was to be deleted.",
    ),
    "table-description-changed": _doubtful(
        "A table's description says something else, or is gone.",
        "Does it state another grain, or another unit?",
    ),
    "description-changed": _harmless("Any other description differs."),
    "waiver-added": _harmless("With a base: `troth.toml` has a new waiver.", "none"),
    "setting-changed": _harmless(
        "With a base: `troth.toml`, `.env` or dbt's `profiles.yml` differs.", "none"
    ),
    "metadata-changed": _harmless(
        "Any other key that promises nothing differs, or a meaning is stated for the first time."
    ),
    "version-decreased": _different(
        "The contract's version goes back.", "A version that was published cannot be taken back."
    ),
}


@dataclass(frozen=True, order=True)
class _Version:
    """A contract's version, in the order of semantic versioning."""

    numbers: tuple[int, ...]
    is_final: bool
    prerelease: tuple[tuple[bool, int, str], ...]

    @classmethod
    def of(cls, text: str | None) -> "_Version | None":
        if not (found := _VERSION.fullmatch((text or "").strip())):
            return None
        parts, numbers = found[2].split("."), [*map(int, found[1].split(".")), 0, 0, 0]
        prerelease = tuple((False, int(part), "") if part.isdecimal() else (True, 0, part) for part in parts)
        return cls(tuple(numbers[:4]), not found[2], prerelease)

    def bumped(self, bump: Bump) -> tuple[int, ...]:
        major, minor, patch, _ = self.numbers
        raised = {
            "major": (major + 1, 0, 0),
            "minor": (major, minor + 1, 0),
            "patch": (major, minor, patch + 1),
        }
        return raised.get(bump, self.numbers[:3])


@dataclass(frozen=True)
class Judge:
    """The rules as one project applies them: a verdict on each delta, and the version that they need."""

    for_producer: bool
    waivers: Sequence[Waiver]
    today: date

    def revision(
        self, old: Contract | None, new: Contract | None, deltas: Iterable[Delta], version: str | None = None
    ) -> Revision:
        """The verdict on a contract's deltas. A `version` stands in for that of the new contract."""
        contract = new or old
        assert contract
        old_version, new_version = old.version if old else None, version or (new.version if new else None)
        was, now = _Version.of(old_version), _Version.of(new_version)
        deltas = list(dict.fromkeys(deltas))
        if was and new and (not now or now < was):
            message = f"The version {old_version} became {new_version}."
            deltas.append(Delta("version-decreased", message, contract.node.span_of("version")))
        covered: tuple[Kind, ...] = ()
        if was and now and now > was:
            covered = ("breaking", "review") if now.numbers[0] > was.numbers[0] else ("review",)
        differences = [
            self.difference(delta, contract.id, covered, can_announce=bool(old and new)) for delta in deltas
        ]
        differences.sort(key=lambda each: (KINDS.index(each.change), each.span))

        needs: Bump = "none"
        if old and new:
            needs = max(map(self._bump, differences), key=_BUMPS.index, default=needs)
        least = was.bumped(needs) if was else None
        is_short = least and needs != "none" and not (now and now.numbers >= least)
        return Revision(
            contract.id,
            contract.path.as_posix(),
            old_version,
            new_version,
            tuple(differences),
            needs,
            ".".join(map(str, least)) if least and is_short else None,
        )

    def difference(
        self, delta: Delta, contract: str, covered: Collection[Kind] = (), can_announce: bool = False
    ) -> Difference:
        """`covered` are the kinds of change that the contract's new version lets pass."""
        rule = RULES[delta.rule]
        kind = rule.producer if self.for_producer else rule.consumer
        found = Difference(
            delta.rule,
            kind,
            delta.message,
            rule.reason,
            delta.span,
            contract,
            delta.table,
            delta.column,
            columns=delta.columns,
        )
        if delta.rule == "version-decreased":
            return replace(found, severity="error")
        if kind not in ("breaking", "review"):
            return found
        if kind in covered:
            return replace(
                found, hint=_ANNOUNCED if kind == "breaking" else "The new version acknowledges it."
            )
        waivers = [waiver for waiver in self.waivers if waiver.covers(delta.rule, contract, found.target)]
        if valid := next((waiver for waiver in waivers if waiver.holds_on(self.today)), None):
            return replace(found, hint=f"Waived until {valid.expiry}: {valid.reason}")
        hint = f"Its waiver expired on {waivers[0].expiry}." if waivers else None
        if kind == "breaking":
            remedy = "Raise the major version" if can_announce else "Deprecate it first"
            hint = hint or f"{remedy}, or waive {delta.rule} for {found.target} in troth.toml."
        elif can_announce:
            hint = hint or "If it is meant, raise the version."
        return replace(found, severity="error" if kind == "breaking" else "warning", hint=hint)

    def _bump(self, difference: Difference) -> Bump:
        if difference.rule == "version-decreased":
            return "none"
        return "major" if difference.change == "breaking" else RULES[difference.rule].bump
