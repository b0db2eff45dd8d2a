"""Checks as SQL, for any engine. No connections."""
