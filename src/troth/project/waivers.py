"""`[[waivers]]` in troth.toml: changes that may pass for a while, and why."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from troth.errors import TrothError
from troth.findings import did_you_mean

_KEYS = ("rule", "target", "reason", "expiry")


@dataclass(frozen=True)
class Waiver:
    rule: str
    target: str
    """`table.column`, `table` or a contract's id. `ID:` before it picks one contract."""
    reason: str
    expiry: date
    """The last day on which it holds."""

    def covers(self, rule: str, contract: str, target: str) -> bool:
        return rule == self.rule and self.target in (target, f"{contract}:{target}")


def read_waivers(entries: Any, file: Path) -> tuple[Waiver, ...]:
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise TrothError(f"{file}: each waiver must stand under a [[waivers]] of its own.")
    return tuple(_waiver(entry, f"{file}: waiver {number}") for number, entry in enumerate(entries, 1))


def _waiver(entry: dict[str, Any], where: str) -> Waiver:
    for key in entry.keys() - set(_KEYS):
        raise TrothError(
            f"{where} has an unknown key `{key}`.",
            did_you_mean(key, _KEYS) or f"It takes {', '.join(_KEYS)}.",
        )
    texts = {key: str(entry.get(key, "")).strip() for key in _KEYS}
    if missing := [key for key, text in texts.items() if not text]:
        raise TrothError(f"{where} has no `{missing[0]}`.", f"Each waiver needs {', '.join(_KEYS)}.")
    try:
        expiry = datetime.fromisoformat(texts["expiry"]).date()
    except ValueError:
        raise TrothError(
            f"{where} has an `expiry` that is no date.", "Write it as expiry = 2030-01-31."
        ) from None
    return Waiver(texts["rule"], texts["target"], texts["reason"], expiry)
