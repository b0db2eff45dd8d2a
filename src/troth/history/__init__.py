"""The history: past runs in one SQLite file, which every later release must be able to open.

Start with `format`, which has the tables. `file` opens them, `writer` adds runs and `reader` queries them.
`past` hands a run what the earlier ones left it. `report` is `troth history`, and `records` sums up each
contract for the site and for OpenMetadata. Both draw `curves`, and set `former` series aside.
"""
