from pathlib import Path

from troth.api.reports import LintReport
from troth.api.workspace import StrPath, Workspace
from troth.linting.linter import lint_files
from troth.project.discovery import find_contracts


def lint(
    *paths: StrPath, json_schema: StrPath | None = None, config_file: StrPath | None = None
) -> LintReport:
    """Find every fault in contracts, without touching data.

    `paths` are files, folders or globs; with none, the project's contracts. `json_schema` is a JSON Schema
    to validate against in place of the standard's. Raises `TrothError` if there is nothing to lint.
    """
    workspace = Workspace.here(config_file)
    files = find_contracts(paths, workspace.project)
    findings = lint_files(
        files, workspace.library, workspace.project.lint, Path(json_schema) if json_schema else None
    )
    return LintReport(tuple(file.as_posix() for file in files), tuple(findings))
