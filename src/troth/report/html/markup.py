"""The templates, and the few ways in which a user's text may enter them."""

import re
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from troth.checks.judge import plural
from troth.report.terminal import VERDICTS
from troth.report.text import printable
from troth.version import __version__

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(
    r"(?i)(password|passwd|passphrase|pwd|secret|token|credentials?|signature|authorization|(\b|_)(sig|pass)"
    r"|(api|access|account|private|secret)[ _-]?key)$"
)
_USER_INFO = re.compile(r"(://[^\s/:@]*:)((?:\$\{[^}]*\}|[^\s/])+)(?=@)")
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]{3,60})=((?:\$\{[^}]*\}|[^\s&;])+)")
_WEBHOOK = re.compile(r"(hooks\.slack\.com/|\.webhook\.office\.com/|discord(?:app)?\.com/api/webhooks/)(\S+)")
_TOKEN = re.compile(r"""["']?\$\{\w+\}["']?""")
_ADDRESS = re.compile(r"(?i)(https?://[^\s/\\]|mailto:)\S+")


def hidden(secret: str) -> str:
    """A bare `${VAR}` gives nothing away. One with a default would."""
    return secret if _TOKEN.fullmatch(secret) else HIDDEN


def without_credentials(text: str) -> str:
    """For what someone wrote into a contract as it is: a URL's password, `token=...`, a webhook's path."""
    if "/" in text:
        for pattern in (_USER_INFO, _WEBHOOK):
            text = pattern.sub(lambda match: match[1] + hidden(match[2]), text)
    return _ASSIGNMENT.sub(_assignment, text) if "=" in text else text


def _assignment(match: re.Match[str]) -> str:
    value = hidden(match[2]) if SECRET_NAME.search(match[1]) else _ASSIGNMENT.sub(_assignment, match[2])
    return f"{match[1]}={value}"


def is_address(text: str) -> bool:
    """Whether text from a contract may become a link. One with a token or a secret would lead nowhere."""
    return bool(_ADDRESS.fullmatch(text)) and "${" not in text and _shown(text) == text


def _shown(value: object) -> object:
    """Every value passes through here on its way into a page, and is escaped afterwards."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return without_credentials(printable(value))
    return "" if value is None else value


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@cache
def asset(name: str) -> str:
    return (files("troth.report.html") / "assets" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("troth.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"moment": moment, "plural": plural, "digest": _digest}
    environment.tests["address"] = is_address
    environment.globals |= {
        "asset": lambda name: Markup(asset(name)),
        "troth_version": __version__,
        "verdicts": {result: words for result, (words, _) in VERDICTS.items()},
    }
    return environment


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
