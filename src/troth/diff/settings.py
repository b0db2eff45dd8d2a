"""What changed in troth.toml and `.env`. They decide where the gate looks, and what it lets pass."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base.credentials import without_credentials
from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.base.text import first_few
from troth.base.textfile import decode, read_existing
from troth.contract.model import Contract, Server
from troth.contract.variables import Environment
from troth.dbt.profile import PROFILES
from troth.diff.model import Delta
from troth.project.git import Commit
from troth.project.servers import place_of
from troth.project.settings import FILE, Project, load_project, parse_toml
from troth.project.workspace import Workspace, dotenv_files, read_dotenv


class FormerSettings:
    """The project's settings and environment at a commit, beside those of now."""

    def __init__(self, workspace: Workspace, commit: Commit) -> None:
        self._now, self._commit = workspace.project, commit
        self._environment_now = Environment.of(workspace.library.environment)
        self._file = workspace.project.file or Path(FILE)

    @cached_property
    def environment(self) -> Mapping[str, str]:
        """A `.env` that git ignores is no part of a change, and counts as it is now."""
        now = self._environment_now
        changed = [path for path in dotenv_files(self._now.root) if path.resolve() in self._commit.changed]
        files = [file for file in now.files if file.path not in changed]
        files += (read_dotenv(path, warns=False, text=self._text(path)) for path in changed)
        return Environment(now.real, files, now.project) if changed else now

    @cached_property
    def changed_variables(self) -> list[str]:
        then, now = self.environment, self._environment_now
        return sorted(name for name in {*then, *now} if then.get(name) != now.get(name))

    def deltas(self) -> Iterator[Delta]:
        """The new waivers, and then the other settings that changed. No variable's value is told."""
        span = Span(self._file.as_posix())
        for waiver in (each for each in self._now.waivers if each not in self._project.waivers):
            until = f" until {waiver.expiry}" if waiver.expiry else ""
            yield Delta(
                "waiver-added", f"{waiver.rule} is waived for {waiver.target}{until}: {waiver.reason}", span
            )
        if self._project.file:
            then = _flat(parse_toml(self._text(self._file), self._file))
            now = _flat(parse_toml(read_existing(self._file) or "", self._file))
            for key in (key for key in then | now if then.get(key) != now.get(key) and key != "waivers"):
                yield Delta(
                    "setting-changed", without_credentials(_told(key, then.get(key), now.get(key))), span
                )
        if names := self.changed_variables:
            yield Delta("setting-changed", f".env has other values for {first_few(names)}.", Span(".env"))
        for path in sorted(self._commit.changed):
            if path.name == PROFILES and (name := Path(os.path.relpath(path))) in self._commit.blobs:
                yield Delta("setting-changed", "dbt's targets changed.", Span(name.as_posix()))

    def moves(self, old: Contract, new: Contract) -> Iterator[Delta]:
        """How the settings lead a contract to other data. Its own text is compared elsewhere."""
        if not (self.changed_variables or self._file.resolve() in self._commit.changed):
            return
        for before, after in self._successors(old, new):
            is_own = before.name == after.name and before in old.servers and after in new.servers
            if keys := ", ".join(f"`{key}`" for key in self._differing(after if is_own else before, after)):
                where = f"the server {after.name} elsewhere"
                if before.name != after.name:
                    where = f"to the server {after.name}, and not to {before.name}"
                message = f"The settings now lead {where}: it has another {keys}."
                yield Delta("server-moved", message, after.node.span)

    def _successors(self, old: Contract, new: Contract) -> Iterator[tuple[Server, Server]]:
        """Each old server with the new one of its name, and the default with the one that it has replaced."""
        then, now = _servers(old, self._project), _servers(new, self._now)
        yield from ((then[name], now[name]) for name in then if name in now)
        was, chosen = _default(old, self._project), _default(new, self._now)
        if not chosen or (was in old.servers and chosen in new.servers and not self._now.server):
            return
        candidates = [was] if was else list(then.values())
        if candidates and chosen.name not in (each.name for each in candidates):
            yield min(candidates, key=lambda each: len(self._differing(each, chosen))), chosen

    def _differing(self, before: Server, after: Server) -> list[str]:
        was, now = place_of(before, self.environment), place_of(after, self._environment_now)
        return [
            key for key in was | now if was.get(key, "") is not None and was.get(key, "") != now.get(key, "")
        ]

    @cached_property
    def _project(self) -> Project:
        with suppress(TrothError):  # then all that it says now counts as new
            if self._file in self._commit.blobs:
                return load_project(self._file, self.environment, self._text(self._file))
        return Project()

    def _text(self, path: Path) -> str:
        return decode(self._commit.read([path]).get(path, b""), path, lossy=True)


def _servers(contract: Contract, project: Project) -> dict[str, Server]:
    """The servers that a contract is tested on without being asked by name, or may be."""
    shared = (
        each for each in project.servers if not contract.servers or project.server in (each.name, "all")
    )
    return {server.name: server for server in (*shared, *contract.servers)}


def _default(contract: Contract, project: Project) -> Server | None:
    servers = _servers(contract, project)
    return servers.get(project.server or "") or (next(iter(servers.values())) if len(servers) == 1 else None)


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in table.items():
        found |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return found


def _told(key: str, then: object, now: object) -> str:
    if then is None or now is None:
        return f"`{key}` is now {now}." if then is None else f"`{key}` was {then}, and is no longer set."
    return f"`{key}` was {then}, and is now {now}."
