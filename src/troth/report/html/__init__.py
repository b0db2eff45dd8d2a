"""HTML that needs no network: the report of a run, and the pages of the catalog."""

from troth.report.html.runs import render

__all__ = ["render"]
