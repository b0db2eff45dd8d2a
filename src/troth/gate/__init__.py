"""`troth ci`: the other commands as the stages of one gate.

Start at `ci.py`. `file_stages.py` reads only files, and `base.py` judges all that differs from the base. In a
dbt project, `with_dbt.py` builds, tests and compares: `suspects.py` says which nodes a change reaches,
`building.py` has dbt build them, and `comparing.py` holds them against what `former_build.py` works out.
"""
