"""The FROM clauses that set two versions of a table side by side. The rows stay inside the engine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from troth.sql.counterparts import Part
from troth.sql.flavor import Flavor
from troth.sql.plan import Aggregate


@dataclass(frozen=True)
class Pairs:
    """A source with a row for each old row that has a new one."""

    flavor: Flavor
    source: str
    parts: Mapping[Part, Part]
    """How each part is read there."""

    @property
    def count(self) -> Aggregate:
        return Aggregate(self.source, "COUNT(*)")

    def differ(self, parts: Iterable[Part]) -> str:
        return " OR ".join(self.parts[part].differs(self.flavor) for part in parts)

    def where(self, condition: str) -> Aggregate:
        return Aggregate(self.source, f"COUNT(CASE WHEN {condition} THEN 1 END)")

    def differing(self, parts: Iterable[Part], cells: Sequence[str]) -> str:
        """A source of the pairs in which these parts differ. It has the cells as `_t0`, `_t1`, ..."""
        named = "".join(f", {sql} AS _t{at}" for at, sql in enumerate(cells))
        rows = f"SELECT CASE WHEN {self.differ(parts)} THEN 1 END AS _differs{named} FROM {self.source}"
        return f"({rows}) AS _rows WHERE _differs = 1"


@dataclass(frozen=True)
class Versions:
    """The old and the new rows, each as what follows FROM."""

    flavor: Flavor
    old: str
    new: str

    def each(self, aggregate: str, parts: Sequence[Part] = ()) -> tuple[Aggregate, Aggregate]:
        """An aggregate over either side, in which `{0}` stands for these parts."""
        old, new = ", ".join(part.old for part in parts), ", ".join(part.new for part in parts)
        return Aggregate(self.old, aggregate.format(old)), Aggregate(self.new, aggregate.format(new))

    def nulls(self, key: Sequence[Part]) -> tuple[Aggregate, Aggregate]:
        """The rows with a NULL in the key."""
        old, new = (" OR ".join(f"{sql} IS NULL" for sql in side) for side in _sides(key))
        return self.each("COUNT(CASE WHEN {0} THEN 1 END)", [Part(old, new)])

    def digests(self, parts: Sequence[Part]) -> tuple[Aggregate, Aggregate] | None:
        """Two numbers that are equal only if both sides have the same rows of these parts, in any order."""
        if not (hashing := self.flavor.hashing):
            return None
        unusual = hashing.unusual.format
        prepared = [each if each.is_plain else Part(unusual(each.old), unusual(each.new)) for each in parts]
        return self.each(hashing.digest, prepared)

    def repeats(self, key: Sequence[Part]) -> tuple[Aggregate, Aggregate]:
        """The rows whose key another row of the same side has too. NULL equals NULL."""
        names = ", ".join(_names(key))
        old, new = (
            Aggregate(
                f"(SELECT COUNT(*) AS _copies FROM ({rows}) AS _keys GROUP BY {names} HAVING COUNT(*) > 1) "
                "AS _repeats",
                "COALESCE(SUM(_copies - 1), 0)",
            )
            for rows in self._projections(key)
        )
        return old, new

    def joined(self, key: Sequence[Part], values: Sequence[Part]) -> Pairs:
        """The pairs by a unique key that is never NULL."""
        old, new = self._projections(parts := list(dict.fromkeys([*key, *values])))
        refs = _read_as(parts, "_old.{}", "_new.{}")
        on = " AND ".join(f"{refs[part].old} = {refs[part].new}" for part in key)
        return Pairs(self.flavor, f"({old}) AS _old JOIN ({new}) AS _new ON {on}", refs)

    def sorted_together(self, key: Sequence[Part], values: Sequence[Part]) -> Pairs:
        """The pairs by any unique key. Few engines can join on NULL in less than quadratic time."""
        names = _names(parts := list(dict.fromkeys([*key, *values])))
        window = f"OVER (PARTITION BY {', '.join(names[: len(set(key))])} ORDER BY _side)"
        columns = ", ".join(f"{name}, LAG({name}) {window} AS _old{name}" for name in (*names, "_side"))
        rows = f"SELECT {columns} FROM {self._stacked(parts)}"
        source = f"({rows}) AS _pairs WHERE _old_side IS NOT NULL"
        return Pairs(self.flavor, source, _read_as(parts, "_old{}", "{}"))

    def ranked(self, groups: Sequence[Part], order: Sequence[Part], values: Sequence[Part]) -> Pairs:
        """The pairs of rows that stand at the same place in their group."""
        old, new = (
            f"ROW_NUMBER() OVER ({'PARTITION BY ' if groups else ''}{', '.join(by)} ORDER BY {', '.join(on)})"
            for by, on in zip(_sides(groups), _sides(order), strict=True)
        )
        return self.sorted_together([*groups, Part(old, new)], values)

    def surplus(self, parts: Sequence[Part], shown: Sequence[Part] = ()) -> str:
        """A source with a row for each distinct one, and in `_more` how many more the new side has of it.

        It has the texts `shown` as `_t0`, `_t1`, ...
        """
        names = _names([*parts, *shown])
        texts = "".join(f", MIN({name}) AS _t{at}" for at, name in enumerate(names[len(parts) :]))
        stacked = self._stacked([*parts, *shown])
        rows = f"SELECT SUM(_side) AS _more, MIN(_side) AS _first{texts} FROM {stacked}"
        return f"({rows} GROUP BY {', '.join(names[: len(parts)])}) AS _surplus"

    def lost(self, parts: Sequence[Part]) -> Aggregate:
        """The old rows of these parts that are left when each new row has taken one that equals it."""
        return Aggregate(self.surplus(parts), "COALESCE(SUM(CASE WHEN _more < 0 THEN -_more END), 0)")

    def copies(self, parts: Sequence[Part]) -> Aggregate:
        """The added rows that equal an old one."""
        sql = "COALESCE(SUM(CASE WHEN _more > 0 AND _first < 0 THEN _more END), 0)"
        return Aggregate(self.surplus(parts), sql)

    def _stacked(self, parts: Sequence[Part]) -> str:
        old, new = self._projections([*parts, Part("-1", "1")], last="_side")
        return f"({old} UNION ALL {new}) AS _both"

    def _projections(self, parts: Sequence[Part], last: str | None = None) -> tuple[str, str]:
        names = [*_names(parts[:-1]), last] if last else _names(parts)
        old, new = (", ".join(map("{} AS {}".format, side, names)) for side in _sides(parts))
        return f"SELECT {old} FROM {self.old}", f"SELECT {new} FROM {self.new}"


def _sides(parts: Sequence[Part]) -> tuple[list[str], list[str]]:
    return [part.old for part in parts], [part.new for part in parts]


def _names(parts: Sequence[Part]) -> list[str]:
    return [f"_c{at}" for at in range(len(parts))]


def _read_as(parts: Sequence[Part], old: str, new: str) -> dict[Part, Part]:
    named = zip(parts, _names(parts), strict=True)
    return {part: replace(part, old=old.format(name), new=new.format(name)) for part, name in named}
