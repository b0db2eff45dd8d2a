"""Checks as SQL, for any engine. Nothing here connects to one.

Start at `lowering.py`, which turns a measure into SQL with the templates of a `Flavor`. `plan.py` fuses the
results into few queries, and `passes/` finds cheaper ones. `shape.py` answers what the catalog can, and
`rule_sql.py` fills in an author's own SQL. `assertions.py` writes checks for dbt and OpenMetadata to judge.
`timeline.py` reads a column as time. `lineage/` reads other people's SQL.
"""
