"""`troth test`, which starts in `test`, and `troth dbt test`, which starts in `dbt_test`.

Both return the report in `report`. `source` says where the data is. `remarks` and `last_build` add to
finished runs: hints, and the tables that dbt's last build left stale.
"""
