"""Lineage: which tables and columns come from which. In doubt, a dependency is assumed."""
