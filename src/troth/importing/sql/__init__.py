"""DDL in any dialect that SQLGlot reads. No statement is run.

Start at `script`, which applies each `statement` to a `table`. `columns` reads their types.
"""
