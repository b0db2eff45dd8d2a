"""dbt: reading a project and its artifacts, running it, and generating its tests.

Each input has one reader. `finding` finds the project, `project` reads its settings, `layout` its nodes and
their YAML, `jinja` their code, and `profile` its databases. `manifest`, `build` and `log` read what dbt
wrote. `log_times` dates the log's runs, and `log_sql` has their SQL. `record` picks out one target's builds.
`files` says which files make a node. `drift` compares them with the manifest, and `staleness` with those
builds, asking `shared_edits` about YAML and macros, and `thin_builds` about missing rows. `command` runs dbt.
`targets` finds each table where a target puts it. `sync` writes contracts into the project, and `lock` holds
what it owns there.
"""
