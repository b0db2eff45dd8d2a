"""The environment's say over where a connection goes. A pull request can edit a contract, but not this."""

from troth.contract.model import Server
from troth.engines.protocol import Settings
from troth.errors import Unreachable


def setting(engine: str, key: str, server: Server, settings: Settings) -> str | None:
    """`DATACONTRACT_<ENGINE>_<KEY>` wins over the contract, though not over `--data`."""
    override = settings.environment.get(f"DATACONTRACT_{engine}_{key}".upper())
    return (server.pinned and server.get(key)) or override or server.get(key)


def require_allowed(host: str, settings: Settings) -> None:
    listed = settings.environment.get("TROTH_ALLOWED_HOSTS")
    if listed is not None and host.lower() not in [name.strip().lower() for name in listed.split(",")]:
        hint = "No credentials were sent. If the host is right, add it to that variable."
        raise Unreachable(f"The host {host} is not in TROTH_ALLOWED_HOSTS.", hint)
