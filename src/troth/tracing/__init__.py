"""`troth impact` and `troth lineage`: which tables and columns come from which.

Start at `lineage.py`. `loading.py` builds one graph from the parts that the `from_*.py` modules read, in
which `matching.py` finds each contract's tables. `walk.py` follows it in either direction. In doubt, a
dependency is assumed.
"""
