"""A case as `troth dbt sync` writes it, run on an engine for which no dbt is at hand.

Jinja renders the generated files as dbt would, and the four generic tests are written out here.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import jinja2
import yaml

import troth
from troth.base.errors import TrothError
from troth.engines.protocol import Settings, Source
from troth.engines.registry import Connections
from troth.engines.spark import chosen
from troth.project.workspace import Workspace

VERDICTS = ["kept", "warned", "undecided", "broken"]
# Where dbt's verdict differs, because sync reads no catalog and dbt's session is dbt's. docs/dbt.md lists these.
DIFFERENCES = {
    "a generic test can fail or err under a type or a collation that only the database knows": [
        *("nocase_unique", "nocase_primary_key", "nocase_citext_unique"),
        *("enum_of_more_than_type", "unique_plain_json"),
    ],
    "an integer without a physical type is a matter for the catalog": [
        *("integer_in_unbounded_fraction", "integer_in_unbounded_nan"),
    ],
    "a contract with a mistake is not synced at all": [
        *("broken_wins_over_typo", "broken_wins_over_reference", "broken_wins_over_regex"),
    ],
    "dbt has no verdict for what cannot be told, and warns": ["end_of_day_yesterday", "end_of_day_today"],
    "dbt's session is not read-only": ["sql_read_only_sequence"],
}
KNOWN = {id for ids in DIFFERENCES.values() for id in ids}
GENERIC = {
    "not_null": "select {{ column }} from {{ model }} where {{ column }} is null",
    "unique": "select {{ column }} from {{ model }} where {{ column }} is not null group by 1 having count(*) > 1",
    "accepted_values": """select {{ column }} from {{ model }} where {{ column }} not in ('{{ values | join("','") }}')""",
    "relationships": "select a from (select {{ column }} as a from {{ model }} where {{ column }} is not null) child"
    " left join (select {{ field }} as b from {{ to }}) parent on a = b where b is null",
}


class _NoSql(Exception):
    """A generated test refuses to compile on this adapter."""


def is_about_a_contract(case):
    """The others are about the runner's own flags, settings and connections."""
    has_flags = case.args and (case.args[0] != "--as-of" or len(case.args) > 2)
    return not (has_flags or "troth.toml" in case.files or case.server or "\nservers:" in f"\n{case.body}")


def clock(case):
    moment = datetime.fromisoformat(case.args[1]) if case.args else None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def fault(case, contract, schemas, adapter, runner):
    """How dbt's verdict departs from the `runner`'s, in the folder where that has just run."""
    if case.id in KNOWN or not is_about_a_contract(case) or case.expect == "undecided":
        return None
    blamed = [c for run in runner.runs for c in run["checks"] if c["result"] not in ("passed", "skipped")]
    if any(check["category"] == "schema" and not check.get("implementation") for check in blamed):
        return None  # the catalog decided it
    _write_project(schemas, adapter)
    synced = troth.dbt_sync(contract)
    gaps = {gap.promise.key for gap in synced._contracts[0].gaps if gap.kind == "unchecked"}
    try:
        results = list(_results(case, contract, adapter))
    except _NoSql as refusal:
        return f"in dbt it does not compile: {refusal}"
    verdict = max((verdict for verdict, _ in results), key=VERDICTS.index, default="kept")
    is_reported = gaps.issuperset(check["key"] for check in blamed)
    if verdict == case.expect or (verdict == "kept" and is_reported):
        return None
    return "\n".join([f"in dbt it is {verdict}, not {case.expect}", *(story for _, story in results)])


def _write_project(schemas, adapter):
    def described(table):
        plain = [name for name in table.columns if re.fullmatch(r"[\w .-]+", name)]
        return {"name": table.name, "columns": [{"name": name} for name in plain]}

    sources = [{"name": name, "tables": list(map(described, tables))} for name, tables in schemas.items()]
    Path("models").mkdir()
    Path("models/sources.yml").write_text(yaml.safe_dump({"sources": sources}), encoding="utf-8")
    Path("dbt_project.yml").write_text("name: p\nrequire-dbt-version: '>=1.11'\n")
    Path("troth.toml").write_text(f"dbt.version = '1.11'\nservers.dbt.type = '{adapter}'\n")


def _results(case, contract, adapter):
    parsed = Workspace.here(None).library.load(contract)
    server = parsed.servers[0]
    with Connections(
        Settings(os.environ, 600), chosen(adapter, None) if adapter == "spark" else None
    ) as connections:
        engine = connections.engine(server)
        with engine.snapshot([Source(parsed.tables[0], server)]):
            for sql, config in _tests(engine.flavor, server, adapter):
                if moment := clock(case):
                    sql = _at(moment, sql, engine.flavor)
                level = config.get("fail_calc", "count(*)")
                try:
                    ((failures,),) = engine.fetch(
                        f"select {level} as failures from (\n{sql}\n) dbt_internal_test"
                    )
                except TrothError as error:
                    yield "undecided", f"{sql}\n{error}"
                    continue
                only_warns = config["severity"] == "warn" or ("fail_calc" in config and failures == 1)
                yield "kept" if not failures else "warned" if only_warns else "broken", sql


def _at(moment, sql, flavor):
    fixed = flavor.literal(moment, "TIMESTAMPTZ")
    return sql.replace(flavor.now, fixed)


def _tests(flavor, server, adapter):
    class Relation:
        def __init__(self, schema, identifier):
            self.database = next(filter(None, map(server.get, ("catalog", "project", "database"))), None)
            self.schema, self.identifier = schema, identifier

        def __str__(self):
            database = self.database != self.schema and self.database
            return flavor.name(*filter(None, (database, self.schema, self.identifier)))

    def refuse(message):
        raise _NoSql(message)

    def render(text, **more):
        config = {}
        sql = jinja2.Template(text).render(
            source=Relation,
            config=lambda **given: config.update(given) or "",
            target=SimpleNamespace(type=adapter),
            env_var=os.environ.get,
            exceptions=SimpleNamespace(raise_compiler_error=refuse),
            modules=SimpleNamespace(re=re),
            execute=True,
            **more,
        )
        return sql, config

    yield from (render(file.read_text(encoding="utf-8")) for file in sorted(Path().glob("tests/**/*.sql")))
    for source in yaml.safe_load(Path("models/sources.yml").read_text(encoding="utf-8"))["sources"]:
        for table, column in ((t, c) for t in source["tables"] for c in t["columns"]):
            name = flavor.name(column["name"]) if column.get("quote") else column["name"]
            for ((kind, test),) in map(dict.items, column.get("data_tests", ())):
                given = dict(test.get("arguments", {}))
                given |= {"to": render(f"{{{{ {given['to']} }}}}")[0]} if "to" in given else {}
                sql, _ = render(
                    GENERIC[kind], model=Relation(source["name"], table["name"]), column=name, **given
                )
                yield sql, test["config"]
