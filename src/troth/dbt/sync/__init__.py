"""`troth dbt sync`: contracts as dbt's tests and settings, in the on-disk format that datacontract-cli uses.

Start at `sync.dbt_sync`. `scope.DbtScope` chooses the contracts, and its `plan` takes the first two steps.

1. `render` works out what one contract wants, in the values of `wanted`. For each table, `resolve` finds
   its node, `describe` gives its documentation and types, and `tests` its tests, whose SQL comes from
   `troth.sql.assertions` and is wrapped in Jinja by `singular`. `adoption` credits the tests that the
   project has, `enforce` adds dbt's own model contract, and `macros` writes the macro that splits rows.
2. `plan` turns that into changes to files. `merge` and `merge_tests` edit the entries of the YAML, which
   `properties` and `markers` read. Singular tests are whole files, from `singular` and `custom`.
   For the lock layout, `locking` has `ownership` put the markers in before and take them out after, and
   `recording` adds what `troth dbt pull` needs. `replacing` and `weakening` find what to warn of.
3. `troth.base.changes.apply` writes the changes, unless they are only to be shown or checked.

Those steps draw on `facts` and `readings` (what a test means), `model_code` (what a model's SQL does),
`inherited` (a test's settings from afar), `adapters` (the engines and their types) and
`spelling` (names and Jinja).
"""
