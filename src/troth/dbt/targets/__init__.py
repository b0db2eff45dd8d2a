"""dbt's targets: testing each table where a target puts it. `test`, `monitor` and `ci` share this.

Start with `target`. `database` says which database that is, and `login` how to sign in to it. `locator` finds
each table in it by the target's manifest, and `external` the sources that are files.
"""
