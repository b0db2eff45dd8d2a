"""Checking live data: from compiled checks and a server to a `Run`."""
