"""ODCS files: YAML with positions, validity, and one model for every 3.x version."""
