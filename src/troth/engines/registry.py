"""The adapter and the flavor for a type of server, and connections shared between contracts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import TracebackType
from typing import Self

from troth.base.errors import Unreachable
from troth.base.findings import did_you_mean
from troth.contract.model import Server
from troth.contract.server_types import ENGINES, ServerType, standard_type
from troth.engines.protocol import Address, Engine, Settings
from troth.sql.flavor import Flavor

Route = Callable[[Server], tuple[Server, Settings]]
"""Where to connect for a server, and with which settings."""


def flavor_named(name: str) -> Flavor:
    """The flavor that a row of `ENGINES` names."""
    flavor: Flavor = getattr(import_module(f"troth.sql.flavors.{standard_type(name)}"), name.upper())
    return flavor


def flavor_for(type: str) -> Flavor | None:
    """The flavor of a type of server or a dbt adapter. None if troth has no engine for it."""
    return flavor_named(ENGINES[type].flavor) if type in ENGINES else None


def flavor_of(server: Server) -> Flavor:
    return flavor_named(_row(server).flavor)


def _row(server: Server) -> ServerType:
    if server.type not in ENGINES:
        supported = f"It can test {', '.join(sorted(ENGINES))}, or an extract given by --data."
        hint = " ".join(filter(None, [did_you_mean(server.type, sorted(ENGINES)), supported]))
        raise Unreachable(f"troth cannot test a server of type `{server.written('type')}`.", hint)
    return ENGINES[server.type]


class Connections:
    """The engines of a run, one for each address. A server that is down is waited for only once."""

    def __init__(self, settings: Settings, given: Address | None = None, route: Route | None = None) -> None:
        self.settings = settings
        self._given = given
        self._route = cache(route or (lambda server: (server, settings)))
        self._engines: dict[Address, Engine | Unreachable] = {}

    def address(self, server: Server) -> Address:
        if self._given:
            return self._given
        server, settings = self._route(server)
        row = _row(server)
        extra, packages = row.extra or (row.adapter, ())
        try:
            for package in packages:
                import_module(package)
            module = import_module(f"troth.engines.{row.adapter}")
        except ImportError as error:
            hint = f"Install it with: pip install 'troth[{extra}]'"
            raise Unreachable(f"The driver for {server.type} is missing ({error}).", hint) from None
        address: Address = module.address(server, settings)
        return address

    def settings_for(self, server: Server) -> Settings:
        server, settings = self._route(server)
        return replace(settings, given_host=server.get("host") if server.pinned else None)

    def engine(self, server: Server) -> Engine:
        address = self.address(server)
        if address not in self._engines:
            try:
                self._engines[address] = address.connect(self.settings_for(server))
            except Unreachable as error:
                self._engines[address] = error
        if isinstance(engine := self._engines[address], Unreachable):
            raise engine
        return engine

    def is_kept(self, server: Server) -> bool:
        """Whether troth has a connection of its own there, left from an earlier use."""
        return not (self._given or isinstance(self._engines.get(self.address(server)), Unreachable | None))

    def discard(self, server: Server) -> None:
        """Close a connection that was lost. The next use opens another, unless it was the caller's."""
        if self.is_kept(server):
            self.engine(server).close()
            del self._engines[self.address(server)]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for engine in self._engines.values():
            if not isinstance(engine, Unreachable):
                engine.close()
