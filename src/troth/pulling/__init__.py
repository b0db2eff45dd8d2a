"""`troth dbt pull`: what dbt knows, merged into the contracts. It is the other direction of sync.

Start at `pull.dbt_pull`.

1. `observing` learns from dbt what each relation is now. `freshness` tells how far its last build can be
   believed, and `probe` asks the database about the rest, in the order of `graph`.
2. `merging` edits each contract, a `document`, three ways with troth.lock as the base: its columns and words
   in `shape`, and its tests in `promises`, which `edits` lists. `renames` tells a renamed column, and
   `following` and `relationships` mend what named it.
3. `versions` judges the result. A sync is planned on it, and only then is anything written.

New contracts come from `troth.importing.dbt` or from `successors`, and the first troth.toml from `settings`.
"""
