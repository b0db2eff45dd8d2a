"""`troth import dbt`: contracts from what a dbt project already establishes. It is the reverse of sync.

Start at `import_dbt`. `project` reads the relations and their tests, and `contracts` starts one for each.
`columns` and `draft` fill it in, and `servers` places it. `troth dbt pull` uses them too.
"""
