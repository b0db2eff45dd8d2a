"""A table's checks as test cases. A check that cannot be one is a gap.

Most built-in test definitions part from ODCS on NULLs, empty tables or strict bounds, so only two are used.
All other test cases are SQL that counts faults.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from troth.base.credentials import without_credentials
from troth.base.errors import Mistake, QueryError, Unsupported
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.model import NONE, Check, Compare, Gap, gap
from troth.checks.time_column import LOAD_ID, by_undeclared
from troth.checks.timeliness import ONLY_DATES, companions
from troth.contract.model import Contract, Table
from troth.contract.variables import SERVER_PLACEHOLDERS, TABLE_PLACEHOLDERS, VARIABLE, conceal
from troth.openmetadata import columns, marks
from troth.openmetadata.model import CatalogTable, Json, Place
from troth.sql.assertions import assertion, now
from troth.sql.assumed import with_time_columns
from troth.sql.flavor import Flavor
from troth.sql.lowering import Scope, lower
from troth.sql.plan import Statement
from troth.sql.shape import ByValues, inspect

CUSTOM_SQL = "tableCustomSQLQuery"

_LARGEST_BOUND = 2**31 - 1
# Those that the definition supports, and in which nothing but NULL stands for no value.
_PLAIN_TYPES = {
    *("NUMBER", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "NUMERIC", "BOOLEAN"),
    *("TIMESTAMP", "TIMESTAMPZ", "TIME", "DATE", "DATETIME", "STRING", "TEXT", "CHAR", "VARCHAR", "UUID"),
}
# The runner takes `:word` for a parameter, even in a string, and drops a backslash before a colon.
_COLON = re.compile(r"(?<=\\):(?=[\w$]*+(?!:))|(?<![:\w\\]):(?=[\w$]++(?!:))")

_LEAVE_TO_TROTH = "Leave that to `troth test`."
_SHAPE = "OpenMetadata's tests read values, and do not see types or what else the table has."
_TYPE_ASSUMED = "The catalog does not confirm the column's type, so a test case sees only its values."


class Blocked(Unsupported):
    """A check of the data that troth could run itself, and cannot hand to the catalog."""


@dataclass(frozen=True)
class CaseSpec:
    """All that decides a test case's verdict."""

    definition: str
    link: str
    parameters: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, stored: Json) -> "CaseSpec":
        """The spec of a test case that the server stores."""
        given = ((each.get("name"), each.get("value")) for each in stored.get("parameterValues") or ())
        parameters = [(str(name), str(value)) for name, value in given if value not in (None, "")]
        if stored.get("useDynamicAssertion"):
            parameters.append(("useDynamicAssertion", "true"))
        definition = (stored.get("testDefinition") or {}).get("name", "")
        return cls(definition, stored.get("entityLink", ""), tuple(sorted(parameters)))

    def difference(self, stored: "CaseSpec") -> str:
        """A sentence on how another spec differs from this one."""
        if stored.definition != self.definition:
            return f"Its definition is {stored.definition}, not {self.definition}."
        if stored.link != self.link:
            return "It is about another column."
        ours, theirs = dict(self.parameters), dict(stored.parameters)
        for name in sorted(ours.keys() | theirs.keys()):
            if ours.get(name) == theirs.get(name):
                continue
            if name == "sqlExpression":
                return "Its SQL is not that of the promise."
            return f"Its `{name}` is {theirs.get(name, 'not set')}, and should be {ours.get(name, 'unset')}."
        return "It has a parameter twice."


@dataclass(frozen=True)
class Case:
    """One test case. Checks that come to the same share it."""

    spec: CaseSpec
    checks: tuple[Check, ...]
    variables: Mapping[str, str] = field(repr=False)

    @property
    def name(self) -> str:
        return marks.case_name(self.checks[0].promise.key)

    @property
    def only_warns(self) -> bool:
        return all(check.severity == "warning" for check in self.checks)

    @cached_property
    def texts(self) -> dict[str, str]:
        """Its display name and its description."""
        first = self.checks[0]
        expected = "it to exist, with its columns" if _is_presence(first) else first.expected
        title = conceal(f"{first.promise.subject or 'The contract'}: expects {expected}", self.variables)
        warns = "The contract only warns of this." if self.only_warns else None
        parts = (first.promise.description, warns, "Pushed by troth. Change it in the contract.")
        return {"displayName": " ".join(title.split())[:250], "description": "\n\n".join(filter(None, parts))}

    @property
    def body(self) -> Json:
        return {
            "name": self.name,
            **self.texts,
            "testDefinition": self.spec.definition,
            "entityLink": self.spec.link,
            "parameterValues": [{"name": name, "value": value} for name, value in self.spec.parameters],
        }

    def counts_rows(self, check: Check) -> bool:
        """Whether the number in a result is that of the rows at fault."""
        return check.thresholds == NONE and not isinstance(check.measure, m.Query | m.RowCount | m.Clock)


@dataclass
class TableCases:
    """The test cases of one table of a contract, and the checks that have none."""

    cases: list[Case] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """What no test case could check, or not in full."""
    blocked: list[tuple[Check, Blocked]] = field(default_factory=list)


@dataclass
class CaseWriter:
    """The translation of one table's checks into test cases."""

    contract: Contract
    table: Table
    listed: CatalogTable
    flavor: Flavor | None
    engine: str
    others: Mapping[Table, CatalogTable | Place]
    """The contract's other tables, and the parents of this one's relationships."""
    find: Callable[[Place], CatalogTable | None]
    secrets: Mapping[str, str]
    loaded_at: str | None
    """The `loaded_at_field` of its dbt source."""

    def table_cases(self, checks: Sequence[Check]) -> TableCases:
        result, alike = TableCases(), dict[CaseSpec, list[Check]]()
        for check in (
            by_undeclared(each, self.loaded_at, bool(self.listed.find(LOAD_ID))) for each in checks
        ):
            if isinstance(check, Gap):
                result.gaps.append(check)
                continue
            try:
                alike.setdefault(self._spec(check), []).append(check)
                if doubt := self._doubt(check):
                    result.gaps.append(Gap(check.promise, "unchecked", *doubt))
            except Blocked as error:
                result.blocked.append((check, error))
            except (Unsupported, Mistake) as error:
                result.gaps.append(gap(check.promise, error))
            except QueryError as error:
                result.gaps.append(Gap(check.promise, "mistake", error.message, error.hint, "invalid-sql"))
        result.cases = [Case(spec, tuple(group), self.contract.variables) for spec, group in alike.items()]
        return result

    def _spec(self, check: Check) -> CaseSpec:
        place, measure = self.listed.place, check.measure
        if re.search(r"[<|]|:$", str(place)):
            raise Blocked("A test case cannot name a table with `<`, `|` or a last `:` in its name.")
        if spec := _built_in(check, self.listed):
            return spec
        if not self.flavor:
            if isinstance(measure, m.Shape):
                raise Unsupported(_SHAPE)
            raise Blocked(f"troth writes no SQL for {self.engine}.", "`required` and row counts need none.")
        sql = self._presence() if _is_presence(check) else self._count(check)
        if name := revealed_secret(sql, self.secrets):
            raise Blocked(f"Its SQL would show ${{{name}}} to all who can read the catalog.", _LEAVE_TO_TROTH)
        if without_credentials(sql) != sql:
            raise Blocked("Its SQL would show a credential to all who can read the catalog.", _LEAVE_TO_TROTH)
        return zero_count(place, sql)

    def _doubt(self, check: Check) -> tuple[str, str] | None:
        """Why a test case can disprove the promise, but not prove it."""
        measure = check.measure
        if isinstance(measure, m.Newest) and companions(check):
            return ONLY_DATES if self._timed(measure).timeline(measure).has_only_dates else None
        if not isinstance(measure, m.ColumnShape) or _is_presence(check):
            return None
        relation = self._scope.relation
        is_assumed = relation.columns[relation.find(str(measure.field.lineage[0])) or ""].assumed
        return (_TYPE_ASSUMED, _LEAVE_TO_TROTH) if is_assumed else None

    def _timed(self, measure: m.Timed) -> Scope:
        scope = self._scope
        relation = with_time_columns(scope.relation, [measure], lambda name: self.listed.find(name) or name)
        return replace(scope, relation=relation)

    def _presence(self) -> str:
        """SQL that reads no row, and fails once the table or a column has gone. `*` hides system columns."""
        scope = self._scope
        counts = [f"COUNT(_t.{scope.flavor.name(name)})" for name in scope.relation.columns]
        listed = ", ".join(["COUNT(*)", *counts])
        return f"SELECT {listed} FROM (SELECT * FROM {scope.relation.sql}) AS _t WHERE 1 = 0"

    def _count(self, check: Check) -> str:
        """SQL that counts a check's faults."""
        scope, measure = self._scope, check.measure
        if isinstance(measure, m.Orphans) and measure.parent not in scope.relations:
            raise Unsupported(f"{measure.parent.label} is in another database.")
        if isinstance(measure, m.Query):
            scope = self._for_rule(measure)
        elif isinstance(measure, m.Timed):
            scope = self._timed(measure)
        assert not isinstance(measure, m.Untimed)
        found = assertion(check, self._by_values(measure) if isinstance(measure, m.Shape) else measure, scope)
        return f"SELECT COUNT(*) FROM ({found.sql}) AS _faults" + (" WHERE level = 2" if found.graded else "")

    def _by_values(self, measure: m.Shape) -> ByValues:
        scope = self._scope
        if isinstance(measure, m.ColumnShape):
            field = measure.field
            is_guess = isinstance(measure, m.PhysicalType) and not field.parent
            if not (is_guess and scope.reach(field).value.type.assumed):
                answer = inspect(measure, scope.relation, scope.flavor)
                if isinstance(answer, ByValues):
                    return answer
        raise Unsupported(_SHAPE, _LEAVE_TO_TROTH)

    def _for_rule(self, rule: m.Query) -> Scope:
        """The scope for a rule's own SQL, which must be one SELECT, since the runner's session may write."""
        from troth.sql import rule_sql  # SQLGlot is slow to import

        scope, place = self._scope, self.listed.place
        flavor, query = scope.flavor, rule.sql
        unqualified: set[tuple[str, str]] = set()

        def redirect(schema: str, name: str) -> str | None:
            if (schema, name) in unqualified:
                return columns.sql_name(replace(place, schema=schema, table=name), flavor)
            if schema or name.lower().startswith("pg_"):
                return None
            spelt = name if flavor.name(name) in query else flavor.fold(name)
            beside = replace(place, table=spelt)
            return columns.sql_name(found.place if (found := self.find(beside)) else beside, flavor)

        statement = lower(rule, replace(scope, redirect=redirect)).measurement
        assert isinstance(statement, Statement)
        try:
            tree = rule_sql.parse_select(statement.query, flavor.dialect)
        except rule_sql.Unparseable as error:
            raise Blocked(f"{error.message} So it is not known to only read.", _LEAVE_TO_TROTH) from None
        if columns.needs_project(flavor):
            unqualified |= rule_sql.without_database(tree)
        return replace(scope, redirect=redirect)

    @cached_property
    def _scope(self) -> Scope:
        flavor, place = self.flavor, self.listed.place
        assert flavor
        relations = {}
        for table, found in {**self.others, self.table: self.listed}.items():
            listed, theirs = (found, found.place) if isinstance(found, CatalogTable) else (None, found)
            if theirs.database == place.database:
                relations[table] = columns.relation(table, theirs, listed, flavor)
        names = {
            key: place.schema if key in ("schema", "dataset") else place.database
            for key in SERVER_PLACEHOLDERS
        }
        names |= dict.fromkeys(TABLE_PLACEHOLDERS, place.table)
        return Scope(flavor, relations[self.table], relations, self.contract.tables, now(flavor), names)


def zero_count(place: Place, count: str) -> CaseSpec:
    """A test case that passes if the query gives 0."""
    sql = _COLON.sub(r"\\:", count)
    parameters = {"operator": "==", "sqlExpression": sql, "strategy": "COUNT", "threshold": "0"}
    return CaseSpec(CUSTOM_SQL, place.link, tuple(parameters.items()))


def _built_in(check: Check, table: CatalogTable) -> CaseSpec | None:
    """The check as a built-in test, if one means exactly the same."""
    if table.is_sampled or check.percent:
        return None
    match check.measure:
        case m.RowCount():
            return _row_count(check, table.place)
        case m.RowsWhere(field, c.IsNull()) if check.thresholds == NONE and not field.parent:
            name = table.find(str(field)) or ""
            if (
                re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
                and table.columns[name]["dataType"] in _PLAIN_TYPES
            ):
                return CaseSpec("columnValuesToBeNotNull", table.place.column_link(name))
    return None


def _row_count(check: Check, place: Place) -> CaseSpec | None:
    """The built-in test of a row count. Its bounds are inclusive, so a strict one moves by a row."""
    lows, highs = [], []
    for threshold in check.thresholds:
        if (
            not isinstance(threshold, Compare)
            or threshold.operator == "!="
            or not 0 <= threshold.value < _LARGEST_BOUND
        ):
            return None
        floor, ceiling, operator = math.floor(threshold.value), math.ceil(threshold.value), threshold.operator
        if "<" not in operator:
            lows.append(floor + 1 if operator == ">" else ceiling)
        if ">" not in operator:
            highs.append(ceiling - 1 if operator == "<" else floor)
    if highs and min(highs) < max(lows, default=0):  # which the server refuses
        return None
    bounds = {"maxValue": min(highs, default=None), "minValue": max(lows, default=None)}
    parameters = tuple((name, str(bound)) for name, bound in bounds.items() if bound is not None)
    return CaseSpec("tableRowCountToBeBetween", place.link, parameters)


def _is_presence(check: Check) -> bool:
    measure = check.measure
    return isinstance(measure, m.TablePresent) or (
        isinstance(measure, m.ColumnPresent) and not measure.field.parent
    )


def revealed_secret(text: str, secrets: Mapping[str, str]) -> str | None:
    """The name of a variable whose value is in the text."""
    put_back = Counter(VARIABLE.findall(conceal(text, secrets))) - Counter(VARIABLE.findall(text))
    return next((name for name, _ in put_back if name in secrets), None)
