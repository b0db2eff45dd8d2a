"""JSON and JSON Lines files as one relation, with a JSON column for each top-level key."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from string import whitespace
from typing import NamedTuple

from troth.base.errors import BadValue, TrothError, Unreadable
from troth.engines.files.columns import declared_columns, distinct_names, folded, listed
from troth.engines.files.datafile import changed, shown
from troth.engines.files.digits import with_lost_digits
from troth.engines.files.discovery import Dataset, extension
from troth.engines.files.sandbox import FILE_COLUMN, Sandbox, columns_option
from troth.engines.files.text import TextFile, read_text
from troth.engines.files.unparsed import SetAside
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Edge, Inexact, Numbering, Relation
from troth.sql.types import LOOSE_JSON, NUMERIC

MAY_LOSE_DIGITS = r"[:,\[]\s*-?([\d.]{16}|[\d.]+[eE]-\d{3})"
"""A float keeps any 15 digits, unless the number is tiny."""

_SHORT = 10
"""The digits of a usual bound. Few values round to so short a number, so all of those can be remembered."""
_DIGITS = r"trim(replace(regexp_replace({0}, '[eE].*', ''), '.', ''), '-0')"
_NUMBERS = (
    r"""regexp_extract_all(regexp_replace(json, '"(?:[^"\\]|\\.)*"', '', 'g'), '-?\d+[.eE][-+\deE]+')"""
)
_AS_READ = _DIGITS.format("CAST(CAST(n AS DOUBLE) AS TEXT)")
# One that is too large for a float stays as it is written.
_LOSES = f"isfinite(CAST(n AS DOUBLE)) AND {_DIGITS.format('n')} <> {_AS_READ}"
# Most long numbers were floats when they were written, and DuckDB writes those back as they were.
_IS_REWRITTEN = "replace(json, ' ', '') <> replace(json(json), ' ', '')"
_ROUNDED = f"""
WITH records AS (
  SELECT json, CAST(list_filter({_NUMBERS}, lambda n: {_LOSES}) AS DOUBLE[]) AS floats
  FROM ({{records}}) WHERE if(regexp_matches(json, '{{suspect}}'), {_IS_REWRITTEN}, false)
), members AS (
  SELECT unnest(json_keys(json)) AS key, unnest(json_extract(json, '$.*')) AS value, floats
  FROM records WHERE len(floats) > 0
), leaves AS (
  SELECT key, unnest([value] || json_extract(value, '$..*')) AS leaf, floats FROM members
), rounded AS (
  SELECT key, TRY_CAST(CAST(leaf AS TEXT) AS DOUBLE) AS n FROM leaves
  WHERE json_type(leaf) = 'DOUBLE' AND list_contains(floats, n)
)
SELECT key, bool_or(n = trunc(n)), list(DISTINCT n) FILTER (len({_AS_READ}) <= {_SHORT})
FROM rounded GROUP BY key
"""


class LostDigits:
    """The fractions that lose digits, as DuckDB's parser turns each into a float.

    They are looked for when a check first asks, in one pass for all keys.
    """

    def __init__(self, sources: Sequence[str], sandbox: Sandbox) -> None:
        self._records = " UNION ALL ".join(f"SELECT json FROM {source}" for source in sources)
        self._sandbox = sandbox

    def under(self, key: str) -> Inexact:
        reason = "holds a number with more digits than troth keeps of a JSON fraction"
        return Inexact(reason, "Round it to 15 digits.", NUMERIC, partial(self._blurs, key))

    def _blurs(self, key: str, edge: Edge) -> bool:
        """Rounding keeps the order of numbers, so a bound is in doubt only if a value became that bound."""
        if key not in self._found:
            return False
        any_whole, short = self._found[key]
        if isinstance(edge, Decimal):
            return len(edge.normalize().as_tuple().digits) > _SHORT or float(edge) in short
        return any_whole or edge != "whole"

    @cached_property
    def _found(self) -> dict[str, tuple[bool, frozenset[float]]]:
        rows = self._sandbox.fetch(_ROUNDED.format(records=self._records, suspect=MAY_LOSE_DIGITS))
        return {key: (any_whole, frozenset(short or ())) for key, any_whole, short in rows}


_LINES, _ARRAY, _OBJECTS = "newline_delimited", "array", "unstructured"
_NUMBERING = (FILE_INDEX, ROW_NUMBER)
_SAMPLE_LINES = 50
_MOST_KEYS = 10_000
_LARGEST_TO_LOAD = 50_000_000
_REPEATS_A_KEY = "list_unique(json_keys({0})) < len(json_keys({0}))"
_OUTSIDE_STRINGS = r"""regexp_matches(json, '^(?:[^"]|"(?:[^"\\]|\\.)*")*(?:{0})')"""
_INNER_REPEATS = (
    "list_bool_or(list_transform(json_extract(json, '$..*'),"
    f" lambda part: if(part LIKE '{{%,%', {_REPEATS_A_KEY.format('part')}, false)))"
)
_FAULTS = {  # of a record that DuckDB's parser lets pass
    "is not a JSON object": "json_type(json) <> 'OBJECT'",
    "has the same key twice": _REPEATS_A_KEY.format("json"),
    "has the same key twice in an inner object": f"if(contains(json[2:], '{{'), {_INNER_REPEATS}, false)",
    "holds NaN or Infinity, which JSON does not have": _OUTSIDE_STRINGS.format("(?i)nan|inf"),
    "has a comma before a closing bracket, which JSON does not allow": _OUTSIDE_STRINGS.format(r",\s*[]}]"),
}
_FAULT = f"CASE {' '.join(f'WHEN {test} THEN {DUCKDB.text(what)}' for what, test in _FAULTS.items())} END"


class _Survey(NamedTuple):
    keys: list[str] | None
    """The keys of all records, roughly in their order. None if there is no record."""
    may_lose_digits: bool


def read_json(dataset: Dataset, sandbox: Sandbox) -> Relation:
    texts = [read_text(file, dataset, sandbox) for file in dataset.files]
    shapes: dict[str, list[TextFile]] = {}
    for text in texts:
        shapes.setdefault(_shape(text), []).append(text)
    if not dataset.is_numbered:
        with suppress(Unreadable) if dataset.strictness == "lenient" else nullcontext():
            return _relation(shapes, dataset, sandbox)
    with SetAside(dataset, sandbox) as aside:
        copies = [
            text.rewritten(_numbered(text, index, aside, dataset, sandbox), sandbox)
            for index, text in enumerate(texts)
        ]
    numbering = Numbering([shown(file) for file in dataset.files], "line" if [*shapes] == [_LINES] else "row")
    relation = _relation({_LINES: copies}, dataset, sandbox, is_numbered=True)
    return aside.beside(replace(relation, numbering=numbering))


def _relation(
    shapes: Mapping[str, Sequence[TextFile]], dataset: Dataset, sandbox: Sandbox, is_numbered: bool = False
) -> Relation:
    texts = [text for group in shapes.values() for text in group]
    surveys = [_survey(group, shape, dataset, sandbox) for shape, group in shapes.items()]
    keys = list(
        dict.fromkeys(key for survey in surveys for key in survey.keys or () if key not in _NUMBERING)
    )
    has_records = any(survey.keys is not None for survey in surveys)
    names, notes = columns_for(keys if has_records else None, dataset)
    read = {**names, **{key: key for key in _NUMBERING}} if is_numbered else names
    parts = [_scan(group, shape, read, dataset, sandbox) for shape, group in shapes.items()]
    if is_numbered:
        numbers = ", ".join(f"CAST({name} AS BIGINT) AS {name}" for name in _NUMBERING)
        parts = [f"(SELECT * REPLACE ({numbers}) FROM {part})" for part in parts]
    union = " UNION ALL ".join(f"SELECT * FROM {part}" for part in parts)
    notes += [note for text in texts for note in text.notes]
    if empty := [shown(text.origin) for text in texts if not (text.tail.strip() or is_numbered)]:
        notes.append(f"An empty file holds no records: {listed(empty)}.")
    inexact = {}
    if any(survey.may_lose_digits for survey in surveys):
        lost = LostDigits(
            [_objects(group, shape, dataset, sandbox) for shape, group in shapes.items()], sandbox
        )
        inexact = {name: [lost.under(key)] for name, key in names.items()}
    relation = Relation(
        sql=f"({union})" if len(parts) > 1 else parts[0],
        columns=dict.fromkeys(names, LOOSE_JSON),
        kind="file",
        notes=tuple(dict.fromkeys(notes)),
        inexact=inexact,
    )
    return with_lost_digits(relation, dataset.table, DUCKDB, sandbox.fetch, long=inexact)


def _numbered(
    text: TextFile, index: int, aside: SetAside, dataset: Dataset, sandbox: Sandbox
) -> Iterator[str]:
    """The records that parse, one on each line, with two more keys: the file's index and their number."""
    name, shape = shown(text.origin), _shape(text)
    source = _objects([text], shape, dataset, sandbox, f"ignore_errors = {shape == _LINES}")
    try:
        found = sandbox.stream(f"SELECT json, if(json IS NULL, 'is not valid JSON', {_FAULT}) FROM {source}")
        places = zip(_filled_lines(text), found, strict=True) if shape == _LINES else None
        for (number, line), (record, fault) in places or (
            ((n, row[0]), row) for n, row in enumerate(found, 1)
        ):
            if fault:
                place = f"{name}, {'line' if places else 'record'} {number},"
                aside.add((index, number), place, Unreadable(fault), line)
            else:
                members = record.strip()[1:].replace("\n", " ").replace("\r", " ").lstrip()
                rest = members if members == "}" else f",{members}"
                yield f'{{"{FILE_INDEX}":{index},"{ROW_NUMBER}":{number}{rest}\n'
    except BadValue as error:
        raise _malformed(text, shape, str(error.__cause__)) from None


def _filled_lines(text: TextFile) -> Iterator[tuple[int, str]]:
    lines = enumerate(text.lines(newline="\n"), 1)
    return ((number, line.rstrip("\r\n")) for number, line in lines if line.strip(whitespace))


def columns_for(keys: Sequence[str] | None, dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """The key of each column, by its name, and notes. `keys` is None if there is no record."""
    if keys is None:  # nothing says that a column is missing
        keys, unsent = list(declared_columns(dataset.table)), []
    else:
        unsent = _unsent(keys, dataset)
    notes = [f"No record has {listed(unsent)}, read as NULL."] if unsent else []
    keys = [*keys, *unsent]
    return dict(zip(distinct_names(keys, dataset.table), keys, strict=True)), notes


def _unsent(keys: Sequence[str], dataset: Dataset) -> list[str]:
    """A record may leave out an optional key, and so may all. But `userId` for `user_id` is a wrong name."""
    declared = declared_columns(dataset.table)
    sent = {_letters(key) for key in (*keys, *dataset.partitions)}
    absent = [name for name in declared if _letters(name) not in sent]
    if keys and len(absent) == len(declared):  # these are some other table's records
        return []
    return [name for name in absent if declared[name].is_optional]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, folded(name)))


def _shape(text: TextFile) -> str:
    """DuckDB's name for how the records are laid out."""
    start, file = text.head.lstrip(), shown(text.origin)
    if extension(text.origin) == "json" and not text.tail.strip():
        raise Unreadable(f"{file} is empty.", "A JSON file with no records holds `[]`.")
    if start.startswith("["):
        if not text.tail.startswith("]"):  # DuckDB accepts an array that is cut off after a comma
            raise Unreadable(f"{file} does not end where its array is closed.", "The file may be cut short.")
        return _ARRAY
    first, *others = text.head.strip().split("\n", _SAMPLE_LINES)
    if not first or _syntax_error(first) is None:
        return _LINES
    # The first line may be the one that is broken. Within an object of several lines, no record stands alone.
    is_record = (line.startswith('{"') and _syntax_error(line) is None for line in others[:-1] or others)
    return _LINES if any(is_record) and not first.rstrip().endswith(("{", "[")) else _OBJECTS


def _objects(texts: Sequence[TextFile], shape: str, dataset: Dataset, sandbox: Sandbox, *options: str) -> str:
    paths = [text.path for text in texts]
    return sandbox.call("read_json_objects", dataset, paths, f"format = '{shape}'", *options)


def _survey(texts: Sequence[TextFile], shape: str, dataset: Dataset, sandbox: Sandbox) -> _Survey:
    """Parse every record. Raises `Unreadable`."""
    # Each record yields a marker before its keys: NULL if it has a fault, else whether it has long numbers.
    marker = f"CAST(regexp_matches(json, '{MAY_LOSE_DIGITS}') AS TEXT)"
    marked = f"SELECT if({_FAULT} IS NULL, [{marker}] || json_keys(json), [NULL]) AS keys"
    entries = "SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS position"
    source = _objects(texts, shape, dataset, sandbox)
    try:
        rows = sandbox.fetch(
            f"SELECT key, position = 1 FROM ({entries} FROM ({marked} FROM {source}))"
            f" GROUP BY ALL ORDER BY min(position), key LIMIT {_MOST_KEYS}"
        )
    except BadValue as error:
        if len(texts) == 1:
            raise _malformed(texts[0], shape, str(error.__cause__)) from None
        rows = [(None, True)]
    if (None, True) in rows:
        if len(texts) == 1:
            raise _not_records(texts[0], source, sandbox)
        for text in texts:
            _survey([text], shape, dataset, sandbox)
        raise changed(shown(texts[0].origin))
    if len(rows) == _MOST_KEYS:
        message = f"The records of {shown(texts[0].origin)} have too many different keys to be a table."
        raise TrothError(message, "Write an array of objects, or one object on each line.")
    keys = [key for key, is_marker in rows if not is_marker]
    return _Survey(keys if rows else None, ("true", True) in rows)


def _scan(
    texts: Sequence[TextFile], shape: str, names: dict[str, str], dataset: Dataset, sandbox: Sandbox
) -> str:
    if names and all(name == key for name, key in names.items()):
        options = (f"format = '{shape}', records = true", columns_option(names, "JSON"))
        return sandbox.call("read_json", dataset, [text.path for text in texts], *options)
    # Some key cannot be a column's name, or there is none.
    selected = [
        f"NULLIF(_t.json -> {_pointer(key)}, 'null') AS {DUCKDB.name(name)}" for name, key in names.items()
    ]
    selected = selected or ["NULL AS _nothing"]
    if dataset.partitions:
        selected.append(FILE_COLUMN)
    return f"(SELECT {', '.join(selected)} FROM {_objects(texts, shape, dataset, sandbox)} AS _t)"


def _pointer(key: str) -> str:
    return DUCKDB.text("/" + key.replace("~", "~0").replace("/", "~1"))


def _not_records(text: TextFile, source: str, sandbox: Sandbox) -> Unreadable:
    numbered = f"SELECT row_number() OVER () AS number, json FROM {source}"
    ((number, what),) = sandbox.fetch(
        f"SELECT number, {_FAULT} AS fault FROM ({numbered}) WHERE fault IS NOT NULL LIMIT 1"
    )
    return Unreadable(f"{shown(text.origin)}, record {number}, {what}.")


def _malformed(text: TextFile, shape: str, complaint: str) -> TrothError:
    if "maximum_object_size" in complaint:
        message = f"{shown(text.origin)} has a record that is too large to read, or is never closed."
        return TrothError(message, "Write an array of objects, or one object on each line, each under 16 MB.")
    line = _faulty_line(text, shape)
    return Unreadable(f"{shown(text.origin)}{f', line {line},' if line else ''} is not valid JSON.")


def _faulty_line(text: TextFile, shape: str) -> int | None:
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
