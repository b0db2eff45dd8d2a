"""JSON and JSON Lines files as one relation, with a JSON column for each top-level key."""

import json
from collections.abc import Sequence

from troth.engines.files.discovery import Dataset, extension, shown
from troth.engines.files.names import declared_columns, distinct_names, listed
from troth.engines.files.text import Text, read_text
from troth.engines.files.workspace import FILE_COLUMN, Workspace, columns_option
from troth.errors import BadValue, TrothError, Unreadable
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_JSON

_LINES, _ARRAY, _OBJECTS = "newline_delimited", "array", "unstructured"
_MOST_KEYS = 10_000
_LARGEST_TO_LOAD = 50_000_000
# DuckDB reads `null` as a row of NULLs, and minds a repeated key only when a query selects it.
_IS_RECORD = "json_type(json) = 'OBJECT' AND list_unique(json_keys(json)) = len(json_keys(json))"


def read_json(dataset: Dataset, workspace: Workspace) -> Relation:
    texts = [read_text(file, dataset, workspace) for file in dataset.files]
    shapes: dict[str, list[Text]] = {}
    for text in texts:
        shapes.setdefault(_shape(text), []).append(text)
    found = [_keys(group, shape, dataset, workspace) for shape, group in shapes.items()]
    keys = list(dict.fromkeys(key for keys in found for key in keys or ()))
    if all(keys is None for keys in found):  # no record, so nothing says that a column is missing
        keys = list(declared_columns(dataset.table))
    names = dict(zip(distinct_names(keys, dataset.table), keys, strict=True))
    parts = [_scan(group, shape, names, dataset, workspace) for shape, group in shapes.items()]
    union = " UNION ALL ".join(f"SELECT * FROM {part}" for part in parts)
    notes = [note for text in texts for note in text.notes]
    if empty := [shown(text.origin) for text in texts if not text.tail.strip()]:
        notes.append(f"An empty file holds no records: {listed(empty)}.")
    return Relation(
        sql=f"({union})" if len(parts) > 1 else parts[0],
        columns=dict.fromkeys(names, LOOSE_JSON),
        kind="file",
        notes=tuple(dict.fromkeys(notes)),
    )


def _shape(text: Text) -> str:
    """DuckDB's name for how the records are laid out."""
    start, file = text.head.lstrip(), shown(text.origin)
    if extension(text.origin) == "json" and not text.tail.strip():
        raise Unreadable(f"{file} is empty.", "A JSON file with no records holds `[]`.")
    if start.startswith("["):
        if not text.tail.startswith("]"):  # DuckDB accepts an array that is cut off after a comma
            raise Unreadable(f"{file} does not end where its array is closed.", "The file may be cut short.")
        return _ARRAY
    first_line = start.partition("\n")[0]
    return _LINES if not first_line or _syntax_error(first_line) is None else _OBJECTS


def _objects(texts: Sequence[Text], shape: str, dataset: Dataset, workspace: Workspace) -> str:
    return workspace.call("read_json_objects", dataset, [text.path for text in texts], f"format = '{shape}'")


def _keys(texts: Sequence[Text], shape: str, dataset: Dataset, workspace: Workspace) -> list[str] | None:
    """Every key of every record, roughly in their order; None if there is no record. Parses all of it."""
    # Each record yields a marker before its keys: '' if it is sound, else NULL.
    marked = f"SELECT if({_IS_RECORD}, [''] || json_keys(json), [NULL]) AS keys"
    entries = "SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS position"
    source = _objects(texts, shape, dataset, workspace)
    try:
        rows = workspace.fetch(
            f"SELECT key, position = 1 FROM ({entries} FROM ({marked} FROM {source}))"
            f" GROUP BY ALL ORDER BY min(position), key LIMIT {_MOST_KEYS}"
        )
    except BadValue as error:
        if len(texts) == 1:
            raise _malformed(texts[0], shape, str(error.__cause__)) from None
        rows = [(None, True)]
    if (None, True) in rows:
        if len(texts) == 1:
            raise _not_records(texts[0], source, workspace)
        for text in texts:
            _keys([text], shape, dataset, workspace)
        raise TrothError(f"{shown(texts[0].origin)} changed while it was read.", "Run again.")
    if len(rows) == _MOST_KEYS:
        message = f"The records of {shown(texts[0].origin)} have too many different keys to be a table."
        raise TrothError(message, "Write an array of objects, or one object on each line.")
    return [key for key, is_marker in rows if not is_marker] if rows else None


def _scan(
    texts: Sequence[Text], shape: str, names: dict[str, str], dataset: Dataset, workspace: Workspace
) -> str:
    if names and all(name == key for name, key in names.items()):
        options = (f"format = '{shape}', records = true", columns_option(names, "JSON"))
        return workspace.call("read_json", dataset, [text.path for text in texts], *options)
    # Some key cannot be a column's name, or there is none.
    selected = [
        f"NULLIF(_t.json -> {_pointer(key)}, 'null') AS {DUCKDB.name(name)}" for name, key in names.items()
    ]
    selected = (selected or ["NULL AS _nothing"]) + [FILE_COLUMN] * bool(dataset.partitions)
    return f"(SELECT {', '.join(selected)} FROM {_objects(texts, shape, dataset, workspace)} AS _t)"


def _pointer(key: str) -> str:
    return DUCKDB.text("/" + key.replace("~", "~0").replace("/", "~1"))


def _not_records(text: Text, source: str, workspace: Workspace) -> Unreadable:
    numbered = f"SELECT row_number() OVER () AS number, json FROM {source}"
    ((number, is_object),) = workspace.fetch(
        f"SELECT number, json_type(json) = 'OBJECT' FROM ({numbered}) WHERE NOT ({_IS_RECORD}) LIMIT 1"
    )
    what = "has the same key twice" if is_object else "is not a JSON object"
    return Unreadable(f"{shown(text.origin)}, record {number}, {what}.")


def _malformed(text: Text, shape: str, complaint: str) -> TrothError:
    if "maximum_object_size" in complaint:
        message = f"{shown(text.origin)} has a record that is too large to read, or is never closed."
        return TrothError(message, "Write an array of objects, or one object on each line, each under 16 MB.")
    line = _faulty_line(text, shape)
    return Unreadable(f"{shown(text.origin)}{f', line {line},' if line else ''} is not valid JSON.")


def _faulty_line(text: Text, shape: str) -> int | None:
    """Python's parser is asked, because the positions that DuckDB gives are not lines."""
    if shape == _LINES:
        lines = enumerate(text.lines(), 1)
        return next((number for number, line in lines if line.strip() and _syntax_error(line)), None)
    if sum(map(len, text.blocks())) > _LARGEST_TO_LOAD:
        return None
    error = _syntax_error("".join(text.blocks()))
    # After a first object, more is no fault, and Python looks no further.
    return error.lineno if error and (shape == _ARRAY or error.msg != "Extra data") else None


def _syntax_error(document: str) -> json.JSONDecodeError | None:
    try:
        json.loads(document, parse_int=str)
    except json.JSONDecodeError as error:
        return error
    except RecursionError:
        pass  # DuckDB has no limit on depth
    return None
