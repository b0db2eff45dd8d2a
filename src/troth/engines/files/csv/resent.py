"""Rejected rows that come back. Each says how its feed spelt numbers and dates: a few would not show it."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress

from troth.base.errors import TrothError
from troth.checks.rejection import SPELLING
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB

Forms = Mapping[str, str]
"""For each column, the `form` of its `Respelling`."""

_MOST = 100


def feeds_in(source: str, sandbox: Sandbox) -> dict[str, Forms]:
    """The forms of each feed, by a condition for its rows. A row that says nothing is of the only feed."""
    texts = sandbox.fetch(f"SELECT DISTINCT {SPELLING} FROM {source} ORDER BY 1 LIMIT {_MOST + 1}")
    if len(texts) > _MOST:
        raise TrothError(f"`{SPELLING}` has more than {_MOST} values.", "Leave it as troth wrote it.")
    feeds = {DUCKDB.text(text): forms for (text,) in texts if (forms := _forms(text)) is not None}
    if len(feeds) < 2:
        return {"true": next(iter(feeds.values()), {})}
    others = f"COALESCE({SPELLING}, '') NOT IN ({', '.join(feeds)})"
    return {**{f"{SPELLING} = {text}": forms for text, forms in feeds.items()}, others: {}}


def as_cell(forms: Iterable[tuple[str, str | None]]) -> str:
    """The text for `SPELLING`, from each column and its form."""
    return json.dumps({column: form for column, form in forms if form}, ensure_ascii=False)


def _forms(text: str | None) -> Forms | None:
    with suppress(ValueError, AttributeError):  # an empty cell, or one that was typed over
        return {name: str(form) for name, form in json.loads(text or "").items()}
    return None
