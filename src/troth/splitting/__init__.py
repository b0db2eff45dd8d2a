"""`troth split`: good rows go on, and bad rows go back with their reasons.

Start at `split.split`. `sifting` finds each table's bad rows, with the marks of `troth.sql.marking`, and
`columns` gives the good ones their types. `files`, `frames` and `loads` then deliver the two parts: as files,
as data frames, or to dlt, by a `step` in a resource's pipe and its `spool` on disk.
dbt's macro is `troth.dbt.sync.macros`.
"""
