"""`troth breaking` and `troth changelog`: what changed between two versions of a contract, by meaning.

Start at `breaking.py`. It takes the two versions from `sides.py`, and `changes.py` gathers their deltas: from
`contract.py`, `settings.py` and `dbt_tables.py`. `rules.py` judges each, and `impact.py` traces it. Promises
are compared as `constraints.py` normalizes them, not as they are written.
"""
