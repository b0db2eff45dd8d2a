"""Asking the database which columns a model's SQL would make, without building the model.

dbt asks, from a scratch project on the same profile, so it takes no credentials of troth's and no model
contract stands in the way. A parent that is asked about too is read as an empty row of the columns just
found for it. That is how a new column reaches a `select *` three models further down.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.dbt.command import Dbt
from troth.dbt.graph import Graph, reading
from troth.dbt.manifest import Resource
from troth.dbt.project import DbtProject
from troth.dbt.targets.external import is_external

_ASKS = re.compile(r"^.*troth-asks (\d+)\s*$", re.MULTILINE)
_ANSWER = re.compile(r"troth-answer (\d+) (\[.*\])")

# Each engine's own catalog spells the types, as it does in catalog.json. Adapters' cursors lose their sizes.
_MODEL = """\
{%- if execute -%}
{%- set stand_ins = [] -%}
{%- for query in QUERIES -%}
  {%- do print("troth-asks " ~ loop.index0) -%}
  {%- set sql -%}
    {% for at in query.reads %}{{ "with" if loop.first else "," }} troth_{{ at }} as ({{ stand_ins[at] }})
    {% endfor %}select * from (
    {{ query.sql }}
    ) as troth_query where 1 = 0
  {%- endset -%}
  {%- set name = "troth_probe_" ~ loop.index0 -%}
  {%- set columns = [] -%}
  {%- if query.header %}{% do run_query(query.header) %}{% endif -%}
  {%- if target.type == "duckdb" -%}
    {%- for row in run_query("describe " ~ sql).rows %}{% do columns.append([row[0], row[1]]) %}{% endfor -%}
  {%- elif target.type == "postgres" -%}
    {%- set ask -%}
      create temporary view {{ name }} as {{ sql }};
      select attname::text, format_type(atttypid, atttypmod) from pg_attribute
      where attrelid = 'pg_temp.{{ name }}'::regclass and attnum > 0 order by attnum
    {%- endset -%}
    {%- for row in run_query(ask).rows %}{% do columns.append([row[0], row[1]]) %}{% endfor -%}
  {%- else -%}
    {%- set table = make_temp_relation(this.incorporate(path={"identifier": name}, type="table")) -%}
    {%- do run_query(get_create_table_as_sql(true, table, sql)) -%}
    {%- for each in adapter.get_columns_in_relation(table) -%}
      {%- do columns.append([each.name, each.data_type]) -%}
    {%- endfor -%}
    {%- do adapter.drop_relation(table) -%}
  {%- endif -%}
  {%- set stand_in -%}
    select {% for each in columns %}cast(null as {{ each[1] }}) as {{ adapter.quote(each[0]) }}
    {{- ", " if not loop.last }}{% endfor %}
  {%- endset -%}
  {%- do stand_ins.append(stand_in) -%}
  {%- do print("troth-answer " ~ loop.index0 ~ " " ~ tojson(columns)) -%}
{%- endfor -%}
{%- endif -%}
select 1 as done
"""


@dataclass(frozen=True)
class Answers:
    """The columns that were found, and the node whose query failed, if one did."""

    columns: dict[Resource, dict[str, str]]
    """Each node's types by their columns' names, in order."""
    failed: Resource | None = None
    error: TrothError | None = None


def ask(dbt: Dbt, project: DbtProject, graph: Graph, selects: Mapping[Resource, str]) -> Answers:
    """The columns of each node's query. Parents come first."""
    nodes, places = list(selects), {node: at for at, node in enumerate(selects)}
    queries = [_query(node, sql, graph, places) for node, sql in selects.items()]
    shared = {
        key: project.settings[key] for key in ("profile", "quoting", "flags") if key in project.settings
    }
    files = {
        "dbt_project.yml": yamledit.dump({"name": "troth_probe", **shared}),
        "models/troth_probe.sql": _MODEL.replace("QUERIES", json.dumps(queries, ensure_ascii=False)),
    }
    output, error = dbt.compile_apart(files)
    found = {nodes[int(at)]: dict(json.loads(columns)) for at, columns in _ANSWER.findall(output)}
    if not error:
        return Answers(found)
    asked = _ASKS.findall(output)
    if not asked:
        raise error
    return Answers(found, nodes[int(asked[-1])], error)


def is_own(line: str) -> bool:
    """Whether a line of dbt's error is about the scratch project, and so of no use to anyone."""
    return "troth_probe" in line or "troth-a" in line


def _query(node: Resource, sql: str, graph: Graph, places: Mapping[Resource, int]) -> dict[str, object]:
    sql, reads = sql.rstrip().removesuffix(";"), []
    for parent in graph.parents(node):
        if parent in places and not is_external(parent):
            reads.append(places[parent])
            sql = reading(sql, parent, f"troth_{places[parent]}")
    header = node.config.get("sql_header") or ""
    return {"sql": sql, "reads": reads, "header": "" if "{" in header else header}
