"""Which module serves which type of server, and connections shared between contracts."""

from importlib import import_module
from types import TracebackType
from typing import Self

from troth.contract.model import Server
from troth.engines.protocol import Address, Engine, Settings
from troth.errors import Unreachable
from troth.findings import did_you_mean
from troth.sql.flavor import Flavor
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.flavors.postgres import POSTGRES

# A server type's module, which has `address(server, settings)`, and its SQL. The extra has the module's name.
ENGINES: dict[str, tuple[str, Flavor]] = {
    "duckdb": ("duckdb", DUCKDB),
    "local": ("files", DUCKDB),
    "postgres": ("postgres", POSTGRES),
    "postgresql": ("postgres", POSTGRES),
}


def flavor_of(server: Server) -> Flavor:
    return _entry(server)[1]


def _entry(server: Server) -> tuple[str, Flavor]:
    if server.type not in ENGINES:
        hint = (
            did_you_mean(server.type, ENGINES)
            or f"It can test {', '.join(ENGINES)}, or an extract given by --data."
        )
        raise Unreachable(f"troth cannot test a server of type `{server.node.text('type')}`.", hint)
    return ENGINES[server.type]


class Connections:
    """Opens each address once. A failure is remembered too, so a server that is down is waited for once."""

    def __init__(self, settings: Settings, given: Address | None = None) -> None:
        self.settings = settings
        self._given = given
        self._engines: dict[Address, Engine | Unreachable] = {}

    def address(self, server: Server) -> Address:
        if self._given:
            return self._given
        name, _ = _entry(server)
        try:
            module = import_module(f"troth.engines.{name}")
        except ImportError as error:
            hint = f"Install it with: pip install 'troth[{name}]'"
            raise Unreachable(f"The driver for {server.type} is missing ({error}).", hint) from None
        address: Address = module.address(server, self.settings)
        return address

    def engine(self, server: Server) -> Engine:
        address = self.address(server)
        if address not in self._engines:
            try:
                self._engines[address] = address.connect(self.settings)
            except Unreachable as error:
                self._engines[address] = error
        if isinstance(engine := self._engines[address], Unreachable):
            raise engine
        return engine

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for engine in self._engines.values():
            if not isinstance(engine, Unreachable):
                engine.close()
