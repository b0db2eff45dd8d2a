"""The database that a dbt target builds in, and which servers are that database."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.model import Server
from troth.contract.server_types import DATABASE_KEYS, server_keys, standard_type
from troth.engines.protocol import Placed, Settings
from troth.engines.registry import Connections
from troth.project.servers import pinned_server

_ADAPTERS = ("duckdb", *(name for name, keys in DATABASE_KEYS.items() if keys.database))
"""The adapters that can be tested. MySQL has no level above a schema to tell a build from production by."""
_DEFAULTS = {"username": "user", "warehouse": "warehouse", "location": "location"}
"""A server's keys that the profile gives only if troth's own variable does not, and its words for them."""


@dataclass(frozen=True)
class TargetDatabase:
    """The database that a dbt target builds in."""

    target: str | None
    profile: Mapping[str, str]
    folder: Path
    """The folder that dbt runs in, from which a DuckDB file's path starts."""
    settings: Settings
    attached: Mapping[str, Path] = field(default_factory=dict)
    """The other DuckDB files that the profile attaches, by their names in folded case."""

    def __post_init__(self) -> None:
        hint = "Give the contracts a server for `troth test`, and pass --skip test to `troth ci`."
        if self.type not in _ADAPTERS:
            message = f"troth cannot test what dbt builds on {self.type}, only on {', '.join(_ADAPTERS)}."
            raise TrothError(message, hint)
        path = self.profile.get("path", ":memory:")
        if self.type == "duckdb" and (path.startswith((":memory:", "md:", "motherduck:")) or "://" in path):
            raise TrothError(f"{self.label} has no local DuckDB file to test.", "Give it one as its `path`.")

    @property
    def type(self) -> str:
        return self.profile["type"]

    @property
    def name(self) -> str:
        """Its name, as a manifest spells it. Empty if the profile leaves it to the adapter."""
        if self.type == "duckdb":
            return Path(self.profile["path"]).stem
        return self._stated("dbname", server_keys(self.type).database or "", "database")

    @property
    def label(self) -> str:
        return f"The target `{self.target}`" if self.target else "dbt's target"

    @cached_property
    def address(self) -> str | None:
        return self._address(self.server())

    def server(self, name: str | None = None, schema: str | None = None) -> Server:
        """The server that is this database. By default it has the target's name."""
        return self._server(self._place | ({"schema": schema} if schema else {}), name)

    def holds(self, server: Server) -> bool:
        """Whether a server is this database."""
        with suppress(TrothError):
            return self.address is not None and self._address(server) == self.address
        return False

    def reaches(self, database: str) -> bool:
        """Whether a connection to it can read the database of this name too."""
        return database.casefold() in self.attached if self.type == "duckdb" else self.type != "postgres"

    def is_beside(self, server: Server) -> bool:
        """Whether a server is another database that it reaches, as in the same account."""
        if standard_type(server.type) != self.type:
            return False
        with suppress(TrothError):
            if self.type == "duckdb":
                return self._address(server) in set(map(str, self.attached.values()))
            key = server_keys(self.type).database or ""
            moved = self._server(self._place | {key: (database := server.get(key) or "")})
            return self.reaches(database) and self._address(moved) == self._address(server)
        return False

    def _stated(self, *words: str) -> str:
        return next(filter(None, map(self.profile.get, words)), "")

    @cached_property
    def _place(self) -> dict[str, str]:
        if self.type == "duckdb":
            return {"database": str((self.folder / Path(self.profile["path"]).expanduser()).resolve())}
        keys, host = DATABASE_KEYS[self.type], self._stated("host")
        if host and (scheme := self._stated("http_scheme")):
            host = f"{scheme}://{host}"
        stated = {
            "host": host,
            "account": self._stated("account"),
            keys.database or "": self.name,
            "port": self._stated("port"),
            "httpPath": self._stated("http_path"),
        }
        for key, word in _DEFAULTS.items():
            if not self.settings.environment.get(f"DATACONTRACT_{self.type}_{key}".upper()):
                stated[key] = self._stated(word)
        usual = {"host": "localhost", "port": str(keys.port)} if self.type == "postgres" else {}
        return usual | {key: value for key, value in stated.items() if value}

    def _server(self, place: Mapping[str, str], name: str | None = None) -> Server:
        return replace(pinned_server({"type": self.type, **place}), name=name or self.target or "dbt")

    def _address(self, server: Server) -> str | None:
        """The place that a connection would go to, after the environment has had its say."""
        if standard_type(server.type) != self.type:
            return None
        if self.type == "duckdb":
            from troth.engines.duckdb import files_of

            # dbt may have yet to create its file.
            files, ours = files_of(server, self.settings), self._place["database"]
            return str(next((file for file in files if file.is_file() or str(file) == ours), files[0]))
        address = Connections(self.settings).address(server)
        return address.place if isinstance(address, Placed) else None
