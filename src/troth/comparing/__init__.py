"""`troth compare`: two versions of a contract's tables, row by row, inside the engine.

Start at `compare.py`, which has `sides.py` find both. `table.py` compares one table, for the gate too:
`rows.py` counts what differs, `factor.py` looks for a changed unit, and `samples.py` fetches examples.
"""
