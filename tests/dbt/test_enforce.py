"""`troth dbt sync` does no harm to a model, and dbt refuses whatever sync counts as enforced."""

import json
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, contract, write
from tests.support.dbt import DUCKDB_TARGET, PLACES, artifact, dbt, postgres_target, project
from troth.dbt.sync.adapters import Adapters, DataType
from troth.dbt.sync.scope import DbtScope
from troth.project.workspace import Workspace
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.flavors.postgres import POSTGRES
from troth.testing.dbt_test import _as_synced

TABLE = "{{ config(materialized='table') }}\n"
INTEGERS = {"id": "integer", "net": "integer", "gross": "integer"}
SELECT = "select 1 as id, 100 as gross, 80 as net"


@pytest.fixture(autouse=True)
def _known_dbt():
    write("troth.toml", '[dbt]\nversion = "1.11"\n')


def promise(tables, server, name="c.odcs.yaml"):
    """Each table is its columns' physical types, or their whole entries, by name."""
    schema = [
        {
            "name": table,
            "properties": [
                {"name": column} | (type if isinstance(type, dict) else {"physicalType": type})
                for column, type in columns.items()
            ],
        }
        for table, columns in tables.items()
    ]
    contract(f"schema: {json.dumps(schema)}", name, servers=[server] if server else [])


def sync(files, columns=INTEGERS, engine="duckdb", enforce=True, name="c.odcs.yaml", **settings):
    """The entry of the model or seed `m`, and the reasons for its gaps."""
    project(files, **settings)
    place = PLACES.get(engine, {"database": "d", "schema": "s"})
    promise({"m": columns}, engine and {"server": "s", "type": engine, **place}, name)
    report = troth.dbt_sync(enforce=enforce)
    assert report.result != "error" and not troth.dbt_sync(enforce=enforce, check=True).changes
    (file,) = Path().glob("*/m.yml")
    return yaml.safe_load(file.read_text())[file.parent.name][0], " ".join(gap.reason for gap in report.gaps)


def is_enforced(entry):
    return "contract" in entry["config"]


def names(entry):
    return [column["name"] for column in entry["columns"]]


@pytest.mark.parametrize(
    "sql",
    [
        SELECT,
        "select t.id, gross, net from {{ source('raw', 't') }} t",
        "with a as (select * from {{ source('raw', 't') }}), b as (select id, gross, net from a) select * from b",
        "select * from {{ ref('Parent') }}",
        "select * from {{ ref('rows') }}",
        "select * exclude (x) from (select 0 as x, * from {{ ref('Parent') }})",
        "select * from {{ ref('Parent') }} semi join (select 1 as id, 2 as x) using (id)",
        "select * from {{ ref('Parent') }} p anti join {{ source('raw', 't') }} t on p.id = t.id",
        "select * from (values (1, 2, 3)) t(id, gross, net)",
        f"{SELECT} union all select * from t",
        "select id {% for c in ['gross', 'net'] %}, {{ cents(c) }} as {{ c }} {% endfor %} from t",
        "select cast(1 as {{ dbt.type_int() }}) as id, gross, net from t where true {{ limit_in_dev() }}",
        "select id, gross, net from t {% if target.name == 'dev' %} limit {{ var('n') }} {% endif %}",
    ],
)
def test_columns_are_listed_in_the_order_of_the_sql(sql):
    files = {"models/Parent.sql": SELECT, "seeds/rows.csv": "id,gross,net\n", "models/m.sql": TABLE + sql}
    entry, _ = sync(files)
    assert (is_enforced(entry), names(entry)) == (True, ["id", "gross", "net"])


@pytest.mark.parametrize(
    "sql",
    [
        "select * from {{ source('raw', 't') }}",
        "select * from {{ ref('m') }}",
        "select * from {{ ref('growing') }}_old",
        "select * from {{ ref('growing') }}",
        "select id, {{ dbt_utils.star(ref('t')) }} from t",
        "select id, {{ and_gross() }} as net from t",
        "select id {% for c in var('amounts') %}, {{ c }} {% endfor %} from t",
        "select id, {% if var('x') %} gross, net {% else %} net, gross {% endif %} from t",
        "select * from (select 1 as gross, 2 as id) a join (select 2 as id, 3 as net) b using (id)",
        "select id, gross::int, net::int from t",
        "select unnest({'gross': 1, 'id': 2}), 3 as net",
        "select unnest({'gross': 1, 'id': 2}) as both, 3 as net",
        "select * from {{ ref('unpacked') }}",
        "{% if %}",
        "not SQL at all",
    ],
)
def test_a_table_of_unknown_order_is_left_to_the_runner(sql):
    growing = "{{ config(materialized='incremental') }}" + SELECT
    files = {"models/growing.sql": growing, "models/unpacked.sql": "select unnest(s) as s, net from t"}
    entry, reasons = sync(files | {"models/m.sql": TABLE + sql})
    assert not is_enforced(entry) and "reorder" in reasons


def test_a_moved_column_takes_its_comments_along():
    own = "models:\n  - name: m\n    columns:\n      # After refunds.\n      - name: net  # in cents\n      - name: id\n"
    entry, _ = sync({"models/m.sql": TABLE + SELECT, "models/m.yml": own})
    assert names(entry) == ["id", "gross", "net"]
    assert "# After refunds.\n      - name: net  # in cents" in Path("models/m.yml").read_text()


@pytest.mark.parametrize(("shared", "own"), [("id", ["gross", "net"]), ("net", None)])
def test_a_version_s_inherited_columns_have_to_come_first(shared, own):
    listed = f"models: [{{name: m, columns: [{{name: {shared}}}], versions: [{{v: 1}}]}}]"
    entry, _ = sync({"models/m_v1.sql": TABLE + SELECT, "models/m.yml": listed}, name="m-v1.odcs.yaml")
    (version,) = entry["versions"]
    assert (names(version) if is_enforced(version) else None) == own


@pytest.mark.parametrize(
    ("sql", "own", "words"),
    [
        (f"{SELECT}, 1 as tax", "", "also selects tax"),
        (SELECT, "columns: [{name: gone, data_type: text}]", "also lists gone"),
        (SELECT.replace("as id", "as ID"), "", "ID is not id"),
        (SELECT, "columns: [{name: id, constraints: [{type: unique}]}]", "own `unique` constraint"),
        (SELECT, "constraints: [{type: check, expression: net > 90}]", "own `check` constraint"),
    ],
)
def test_enforcement_does_not_start_where_it_would_stop_a_good_build(sql, own, words):
    entry, reasons = sync({"models/m.sql": TABLE + sql, "models/m.yml": f"models:\n- name: m\n  {own}\n"})
    assert not is_enforced(entry) and words in reasons


@pytest.mark.parametrize("sql", [f"{SELECT}, 1 as tax", "select 1 as id", "select * from t"])
def test_enforcement_does_not_end_when_the_sql_changes(sql):
    sync({"models/m.sql": TABLE + SELECT})
    entry, _ = sync({"models/m.sql": TABLE + sql})
    assert (is_enforced(entry), names(entry)) == (True, ["id", "gross", "net"])


def test_a_data_type_that_only_documents_is_not_built_from():
    own = "models: [{name: m, columns: [{name: c, data_type: 'numeric(3,1)'}]}]"
    entry, reasons = sync({"models/m.sql": TABLE + "select 1.25 as c", "models/m.yml": own}, {"c": {}})
    assert not is_enforced(entry) and "without a `physicalType`" in reasons


@pytest.mark.parametrize("enforce", [True, False])
def test_a_model_that_its_author_enforces_keeps_its_order_and_its_sizes(enforce):
    columns = [{"name": name, "data_type": "number(12,2)"} for name in ("net", "id", "gross")]
    own = {"name": "m", "config": {"contract": {"enforced": True}}, "columns": columns}
    files = {"models/m.sql": TABLE + SELECT, "models/m.yml": yaml.safe_dump({"models": [own]})}
    entry, _ = sync(files, dict.fromkeys(INTEGERS, "NUMBER"), "snowflake", enforce)
    assert entry["columns"] == columns


@pytest.mark.parametrize(
    ("engine", "physical", "written"),
    [
        *((engine, "decimal", None) for engine in ("snowflake", "redshift", "databricks", "trino", "mysql")),
        ("snowflake", "NUMBER", None),
        ("snowflake", "NUMBER(12,2)", "NUMBER(12, 2)"),
        ("snowflake", "ARRAY", "ARRAY"),
        ("snowflake", "array<string>", None),
        ("bigquery", "NUMERIC", "NUMERIC"),
        ("bigquery", "RECORD", None),
        ("bigquery", "ARRAY", None),
        ("bigquery", "text[]", "ARRAY<STRING>"),
        ("databricks", "struct", None),
        ("databricks", "array", None),
        ("databricks", "varchar", None),
        ("databricks", "array<decimal>", None),
        ("redshift", "text", None),
        ("redshift", "varchar", None),
        ("redshift", "varchar(max)", "varchar(65535)"),
        ("trino", "timestamp", None),
        ("mysql", "datetime", None),
        ("postgres", "ARRAY", None),
        ("postgres", "mood", None),
        ("postgres", "shop.mood", "shop.mood"),
        ("sqlserver", "datetime", "datetime"),
        ("sqlserver", "decimal", None),
        (None, "double", "double precision"),
        (None, "varchar", "varchar"),
        (None, "struct<a: int>", 'struct("a" integer)'),
        (None, "jsonb", None),
    ],
)
def test_only_a_type_that_holds_the_same_values_is_built_from(engine, physical, written):
    entry, reasons = sync({"models/m.sql": TABLE + "select c from t"}, {"c": physical}, engine)
    assert (entry["columns"][0]["data_type"] if is_enforced(entry) else None) == written
    assert written or f"`{physical}` for c" in reasons


def test_enforcement_that_rounds_is_taken_back():
    sync({"models/m.sql": TABLE + "select c from t"}, {"c": "NUMBER(12,2)"}, "snowflake")
    assert not is_enforced(sync({}, {"c": "NUMBER"}, "snowflake")[0])


@pytest.mark.parametrize(
    ("value", "physical"),
    [("x::numeric(9,4)", "numeric(9,2)"), ("x::float8", "real"), ('x collate "C"', "text")],
)
def test_a_column_that_dbt_would_convert_is_seen_through_a_ref(value, physical):
    files = {"models/m.sql": TABLE + "select c from {{ ref('p') }}", "models/p.sql": f"select {value} as c"}
    assert not is_enforced(sync(files, {"c": physical}, "postgres")[0])


PARENTS = {
    "models/p.sql": "select x * 1 as computed, x::numeric(9,2) as exact, x::numeric(9,3) as fine, x from t",
    "models/opaque.sql": "{{ dbt_utils.union_relations([ref('p')]) }}",
}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select c from {{ source('raw', 't') }}", True),
        ("select x as c from {{ ref('p') }}", True),
        ("select exact as c from {{ ref('p') }}", True),
        ("select computed::numeric(9,2) as c from {{ ref('p') }}", True),
        ("with a as (select (x * 2)::numeric(9,2) as y from t) select y as c from a", True),
        ("select c from t union all select null union all select 0", True),
        ("select c * 1 as c from t", False),
        ("select sum(c) from t", False),
        ("select 100.004 as c", False),
        ("select computed as c from {{ ref('p') }}", False),
        ("select fine as c from {{ ref('p') }}", False),
        ("select c from {{ ref('opaque') }}", False),
        ("select {{ cents('x') }} as c from t", False),
        ("select cast(x as {{ dbt.type_numeric() }}) as c from t", False),
        (
            "with a as (select x::numeric(9,2) as c from t), b as (select c / 3 as c from a) select * from b",
            False,
        ),
        ("select x::numeric(9,2) as c from t union all select x / 3 from t", False),
        ("select * from t union all select x / 3 from t", False),
        ("select {% if var('v') %} x / 3 {% else %} x {% endif %} as c from t", False),
    ],
)
def test_a_computed_column_is_not_rounded_into_its_contract(sql, expected):
    entry, reasons = sync(PARENTS | {"models/m.sql": TABLE + sql}, {"c": "numeric(9,2)"}, "postgres")
    assert (is_enforced(entry), "would round c" in reasons) == (expected, not expected)


@pytest.mark.parametrize(
    ("engine", "physical", "config", "expected"),
    [
        ("postgres", "timestamp(3)", TABLE, False),
        ("postgres", "real", TABLE, False),
        ("postgres", "numeric(9,2)[]", TABLE, False),
        ("snowflake", "integer", TABLE, False),
        ("bigquery", "NUMERIC(9,2)", TABLE, False),
        ("postgres", "timestamp(6)", TABLE, True),
        ("postgres", "integer", TABLE, True),
        ("postgres", "numeric(9,2)", "", True),
        ("duckdb", "numeric(9,2)", TABLE, True),
    ],
)
def test_enforcement_ends_once_a_type_that_rounds_is_computed(engine, physical, config, expected):
    assert is_enforced(sync({"models/m.sql": config + "select c from t"}, {"c": physical}, engine)[0])
    entry, _ = sync({"models/m.sql": config + "select f(c) as c from t"}, {"c": physical}, engine)
    assert is_enforced(entry) == expected


@pytest.mark.parametrize(("config", "words"), [(TABLE, "Nor can"), ("", "checks them")])
def test_the_runner_is_not_said_to_check_a_type_that_dbt_converts(config, words):
    sync({"models/m.sql": config + "select c from t"}, {"c": "numeric(9,2)"}, "postgres")
    (gap,) = troth.dbt_sync(enforce=True).gaps
    assert words in gap.hint


@pytest.mark.parametrize("place", ["code", "yaml", "project"])
@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("grant select on {{ this }} to {{ var('role') }}; analyze {{ this }};", None),
        (["create index on {{ this }} (id)", "comment on table {{ this }} is 'a; delete'"], None),
        ("insert into {{ target.schema }}.audit select count(*) from {{ this }}", None),
        ("alter table {{ this }} add primary key (id)", "ALTER"),
        (["analyze {{ this }}", {"sql": "-- why\ndelete from {{ this }} where id is null"}], "DELETE"),
        ('analyze; {% if var("v") %} update main."M" set id = 1 {% endif %}', "UPDATE"),
        ("{{ tidy(this) }}", "macro"),
    ],
)
def test_a_table_that_its_hook_changes_is_left_to_the_runner(place, hook, words):
    hooks = {"code": "analyze", "yaml": "analyze", "project": "analyze", place: hook}
    files = {
        "models/m.sql": f"{{{{ config(post_hook={json.dumps(hooks['code'])}) }}}}{TABLE}{SELECT}",
        "models/m.yml": yaml.safe_dump({"models": [{"name": "m", "config": {"post_hook": hooks["yaml"]}}]}),
    }
    entry, reasons = sync(files, models={"+post-hook": hooks["project"], "shop": {"+post-hook": "analyze"}})
    assert (not is_enforced(entry) and words in reasons) if words else is_enforced(entry)


def test_a_model_that_its_author_enforces_gets_no_constraint_before_its_hook():
    sql = "{{ config(contract={'enforced': true}, post_hook=tidy()) }}" + TABLE + "select 1 as id"
    entry, _ = sync({"models/m.sql": sql}, {"id": {"physicalType": "integer", "primaryKey": True}})
    assert "constraints" not in entry["columns"][0]


@pytest.mark.parametrize(("sql", "words"), [("select * from t", "Name them"), (SELECT, "--enforce makes")])
def test_a_test_run_advises_enforcement_only_where_sync_would_start_it(sql, words):
    sync({"models/m.sql": TABLE + sql}, enforce=False)
    (plan,) = _as_synced(DbtScope((), None, Workspace.here()), None, None, None, explains=True).values()
    assert not plan.changes and all(words in gap.hint for gap in plan.renderings["c.odcs.yaml"].gaps)


def test_prune_works_once_the_folder_of_contracts_is_empty():
    write("troth.toml", 'contracts = ["contracts"]\n[dbt]\nversion = "1.11"\n')
    sync({"models/m.sql": TABLE + SELECT}, name="contracts/c.odcs.yaml")
    Path("contracts/c.odcs.yaml").unlink()
    with pytest.raises(troth.TrothError, match="--prune"):
        troth.dbt_sync()
    assert troth.dbt_sync(prune=True).changes
    assert not any("enforced" in file.read_text() for file in Path("models").iterdir())


@pytest.mark.parametrize(
    ("engine", "column", "value", "written"),
    [
        ("snowflake", "NUMBER", "12.34", None),
        ("redshift", "text", "a", None),
        ("redshift", {"logicalType": "string"}, "007", "VARCHAR(65535)"),
        ("postgres", "numeric", "12.34", "numeric"),
        ("postgres", "string", "007", "text"),
        ("duckdb", "decimal(4,1)", "12.30", "decimal(4,1)"),
        ("duckdb", "decimal(4,1)", "12.34", None),
        ("duckdb", "integer", "1.5", None),
        ("duckdb", {"logicalType": "date"}, "2024-01-01 10:00:00", None),
        ("duckdb", {"logicalType": "integer"}, "1", None),
        ("duckdb", {"logicalType": "integer"}, "3000000000", "bigint"),
    ],
)
def test_a_seed_gets_no_type_that_changes_its_values(engine, column, value, written):
    entry, _ = sync({"seeds/m.csv": f"C\n{value}\n"}, {"c": column}, engine)
    assert entry["config"].get("column_types") == (written and {"C": written})


@pytest.mark.parametrize("column", ["varchar", {"logicalType": "string"}])
def test_a_seed_keeps_the_type_that_the_project_gives_it(column):
    seeds = {"shop": {"+column_types": {"c": "varchar(3)"}}}
    entry, _ = sync({"seeds/m.csv": "c\n007\n"}, {"c": column}, "postgres", seeds=seeds)
    assert "column_types" not in entry["config"]


class DuckDB:
    name, flavor, target, server = "duckdb", DUCKDB, DUCKDB_TARGET, DUCKDB_SERVER

    def connect(self):
        return duckdb.connect("data.duckdb")

    def columns(self, connection, table):
        return [row[:2] for row in connection.execute(f"describe {table}").fetchall()]


class Postgres:
    name, flavor = "postgres", POSTGRES

    def __init__(self, cluster):
        self.cluster, self.target = cluster, postgres_target(cluster, "enforce")
        place = {"host": cluster.host, "port": cluster.port, "database": "enforce", "schema": "main"}
        self.server = {"server": "s", "type": "postgres", **place}

    @contextmanager
    def connect(self):
        with self.cluster.connect(dbname="enforce") as connection:
            connection.execute("create schema if not exists main; set search_path = main")
            yield connection

    def columns(self, connection, table):
        return connection.execute(
            "select attname, format_type(atttypid, atttypmod) from pg_attribute "
            f"where attrelid = '{table}'::regclass and attnum > 0 order by attnum"
        ).fetchall()


@pytest.fixture(params=["duckdb", "postgres"])
def engine(request, monkeypatch):
    monkeypatch.setenv("PGUSER", "postgres")
    return DuckDB() if request.param == "duckdb" else Postgres(request.getfixturevalue("postgres"))


def test_each_spelling_that_the_runner_knows_is_created_as_that_type_or_refused(engine):
    adapters, optional = Adapters([engine.name]), {"citext", "hstore", "vector", "variant", "timestamptz_ns"}
    sized = ["int(11)", "varchar2(3)", "number(5,2)", "array<string>", "list<int64>", "struct<a: long>"]
    with engine.connect() as connection:
        for physical in (*(engine.flavor.types.keys() - optional), *sized):
            if not (type := DataType.of(physical, adapters)).fault:
                connection.execute(f"create table t as select cast(null as {type.spelling}) as c")
                assert type.accepts(engine.columns(connection, "t")[0][1]), physical
                connection.execute("drop table t")


# A value, and the physical type that the contract gives it. Each keeps its contract.
SOUND = {
    "both": [
        ("1::smallint", "short"),
        ("1", "int(11)"),
        ("9007199254740993", "long"),
        ("12.345::numeric(12,3)", "number(12,3)"),
        ("0.1::real", "float32"),
        ("0.1::float8", "double"),
        ("repeat('é', 300)", "string"),
        ("'ab '::varchar(5)", "varchar2(5)"),
        ("true", "bool"),
        ("date '2024-02-29'", "date"),
        ("timestamp '2024-01-01 00:00:00.123456'", "timestamp_ntz"),
        ("timestamptz '2024-01-01 00:00:00.123456+02'", "timestamp_tz"),
        ("'2024-01-01 00:00:00.123'::timestamp(3)", "timestamp(3)"),
        ("time '01:02:03.456789'", "time"),
        ("interval '36 hours'", "interval"),
        ("'00000000-0000-0000-0000-000000000001'::uuid", "uuid"),
        ("'ab'::bytea", "bytes"),
        ("""'{"b": 1,  "a": 2}'::json""", "json"),
        ("array['a']", "array<string>"),
    ],
    "duckdb": [
        ("1::hugeint", "hugeint"),
        ("'1'::json", "jsonb"),
        ("{'a': 1.5::decimal(3,1)}", "struct<a: decimal(3,1)>"),
        ("map {'a': 1}", "map<string, int>"),
        ("'2024-01-01 00:00:00.123456789'::timestamp_ns", "timestamp_ns"),
    ],
    "postgres": [
        ("2", "serial"),
        ("'a'::char(3)", "char(3)"),
        ("(1 / 3.0)::numeric", "numeric"),
        ("'1'::jsonb", "jsonb"),
    ],
}
# These keep it too, but dbt would build another type from the contract's words, or none.
LOOSE = {
    "both": [
        ("1.23456::numeric(9,5)", "numeric"),
        ("array[1]", "ARRAY"),
        ("'2024-01-01 00:00:00.123'::timestamp(3)", "timestamp"),
    ],
    "duckdb": [("'a'::enum('a')", "enum"), ("{'a': 1}", "struct"), ("[1]::int[1]", "int[]")],
    "postgres": [("'ab'::char(2)", "char"), ("'ab'::varchar(2)", "varchar"), ("b'10'::bit(2)", "bit")],
}
# The value that the model selects instead, and the type that it then breaks.
RETYPED = [
    ("1::bigint", "integer"),
    ("1", "bigint"),
    ("1::smallint", "integer"),
    ("0.1::real", "double"),
    ("1.234::numeric(9,3)", "numeric(9,2)"),
    ("1", "text"),
    ("'a'::varchar(9)", "varchar(5)"),
    ("now()", "timestamp"),
    ("now()", "date"),
    ("'t'::text", "boolean"),
    ("array[1]", "bigint[]"),
    ("'a'::text", "uuid"),
]
KINDS = ("table", "view", "incremental")


def model(kind, values):
    selected = ", ".join(f"{value} as {name}" for name, value in values.items())
    return f"{{{{ config(materialized='{kind}') }}}} select {selected}"


def run(*arguments):
    dbt("build", "--threads", "1", *arguments)
    return {r["unique_id"].split(".")[2]: r["status"] for r in artifact("run_results.json")["results"]}


@pytest.mark.slow
def test_a_model_builds_the_same_after_a_sync_and_what_counts_as_enforced_is_refused(engine):
    sound = {f"c{n}": pair for n, pair in enumerate(SOUND["both"] + SOUND[engine.name])}
    files, tables = {}, {}
    for kind in KINDS:
        files[f"models/sound_{kind}.sql"] = model(kind, {name: value for name, (value, _) in sound.items()})
        tables[f"sound_{kind}"] = {name: type for name, (_, type) in reversed(sound.items())}
        tables[f"sound_{kind}"]["c1"] = {"physicalType": "int(11)", "primaryKey": kind == "table"}
    for n, (value, type) in enumerate(LOOSE["both"] + LOOSE[engine.name]):
        files[f"models/loose_{n}.sql"], tables[f"loose_{n}"] = model("incremental", {"c": value}), {"c": type}
    files |= {
        "models/revenue.sql": TABLE + SELECT,
        "models/revenue.yml": "models: [{name: revenue, columns: [{name: net}, {name: id}]}]",
        "models/stacked.sql": TABLE + SELECT + " union all select * from {{ ref('revenue') }}",
        "seeds/prices.csv": "id,price,code\n1,12.3456,a\n",
    }
    tables |= {"revenue": INTEGERS, "stacked": INTEGERS}
    tables["prices"] = {"id": {"logicalType": "integer"}, "price": "double", "code": "string"}
    project(files, engine.target)
    promise(tables, engine.server)

    def built():
        with engine.connect() as connection:
            rows = "select distinct cast(t as text) from {} t order by 1".format
            return {
                t: (engine.columns(connection, t), connection.execute(rows(t)).fetchall()) for t in tables
            }

    assert set(run().values()) == {"success"}
    before = built()
    assert troth.test().ok

    # Each is built from a table, so that sync cannot see its type, and it is refused only by dbt.
    with engine.connect() as connection:
        selected = ", ".join(f"{value} as c{n}" for n, (value, _) in enumerate(RETYPED))
        connection.execute(f"create table retyped as select {selected}")
    broken = {"gained": {"c0": "bigint"}, "lost": {"c0": "bigint", "gone": "bigint"}}
    write("models/gained.sql", TABLE + "select * from main.retyped")
    write("models/lost.sql", TABLE + "select c0 from main.retyped")
    for n, (_, type) in enumerate(RETYPED):
        write(f"models/broken_{n}.sql", model(KINDS[n % 3], {"c": f"c{n}"}) + " from main.retyped")
        broken[f"broken_{n}"] = {"c": type}
    promise(tables | broken, engine.server)
    gaps = troth.dbt_sync(enforce=True).gaps
    unenforced = {gap.promise.table for gap in gaps if gap.reason.startswith("dbt enforces no")}
    assert unenforced == {"prices", *(name for name in tables if name.startswith("loose"))}
    counted = broken.keys() - {gap.promise.table for gap in gaps}
    assert len(counted) == {"duckdb": 14, "postgres": 8}[engine.name]
    counted -= {"broken_6"} if engine.name == "duckdb" else set()  # there a length is about the values

    statuses = run("--full-refresh")
    assert {statuses[name] for name in counted} == {"error"}
    assert ({statuses[name] for name in tables}, built()) == ({"success"}, before)
    assert (set(run("--select", *tables).values()) <= {"success", "pass"}, built()) == (True, before)
