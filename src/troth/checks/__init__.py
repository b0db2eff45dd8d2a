"""The compiler that gives each promise of a contract its meaning, once for all back ends.

Start with `compiler`. It has `columns`, `rules` and `service_levels` turn each promise into a `Check` or a
`Gap` (`model`). A check names one of the `measures`, which may count the rows that meet one of the
`conditions`. `judge` turns the measured number into an outcome (`results`), and `timeliness` does so for the
checks that go by a table's `time_column`. Nothing here knows SQL.
"""
