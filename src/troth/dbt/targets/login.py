"""A target's credentials, as the variables that troth's engines read."""

from collections.abc import Mapping
from pathlib import Path

from troth.base.credentials import is_credential
from troth.contract.server_types import ENGINES
from troth.contract.variables import Environment
from troth.dbt.profile import Target

_PATHS = ("private_key_path", "keyfile")
_SIGN_INS = (
    *("AUTHENTICATOR", "AUTHENTICATION", "AUTH_TYPE", "PROFILE", "ACCOUNT_INFO_JSON_PATH"),
    *("HOME", "CONNECTIONS_FILE", "DEFAULT_CONNECTION_NAME"),
)
"""The variables that choose a way to sign in, and are not named like a secret."""


def has_own_login(adapter: str, user: str | None, environment: Mapping[str, str]) -> bool:
    """Whether troth's own variables say how to sign in. To name the profile's `user` says nothing new."""
    prefix = _prefix(adapter)
    given = {k.removeprefix(prefix): v for k, v in environment.items() if v and k.startswith(prefix)}
    return given.get("USERNAME", user) != user or any(is_credential(k) or k in _SIGN_INS for k in given)


def with_login(environment: Mapping[str, str], adapter: str, target: Target, folder: Path) -> Environment:
    """The environment with the target's credentials, and with no variable that could send them elsewhere."""
    lent = {
        _prefix(adapter) + variable: str(folder / Path(value).expanduser()) if key in _PATHS else value
        for key, variable in ENGINES[adapter].dbt_login.items()
        if (value := target.get(key))
    }
    if adapter == "postgres" and (mode := target.get("sslmode")):
        lent["PGSSLMODE"] = mode
    if adapter == "databricks" and target.get("auth_type") == "oauth":
        lent[f"{_prefix(adapter)}AUTH_TYPE"] = "databricks-oauth"
    known, service = Environment.of(environment), ENGINES[adapter].service
    assert service
    result = Environment(lent | known.real, known.files, known.project)
    result.update((name, value) for name, value in lent.items() if not result[name])
    for name in set(service.host_variables) - lent.keys():
        result.pop(name, None)
    return result


def secrets_of(target: Target) -> dict[str, str]:
    """Its secrets by their keys, so that they can be kept out of what is shown."""
    return {
        key: value for key in map(str, target.written) if is_credential(key) and (value := target.get(key))
    }


def _prefix(adapter: str) -> str:
    return f"DATACONTRACT_{adapter.upper()}_"
