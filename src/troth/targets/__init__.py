"""Enforcement in other tools, generated from compiled checks."""
