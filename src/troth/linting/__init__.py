"""Faults in a contract that need no data to find."""
