"""The files that a database's views read: which they are, which may be read, and whether they change."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from troth.base.errors import QueryError, QueryRefused, TrothError, Unsupported
from troth.engines.files.datafile import changed, checked_afterwards, require_unchanged, shown, stamped
from troth.engines.paths import require_allowed_from
from troth.engines.protocol import Row, Settings
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent

VIEWS = "SELECT lower(view_name), string_agg(sql, ' ') FROM duckdb_views() WHERE NOT internal GROUP BY ALL"
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\w+|\S""")
_READER = re.compile(r"read_(csv|json|ndjson|parquet|xlsx|avro|text|blob)\w*|parquet_scan")
_FILE = re.compile(r".+\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|avro)(\.gz|\.zst)?", re.IGNORECASE)
_LITERAL = re.compile(r"'((?:[^']|'')*)'")
_ONLY_A_LIST = re.compile(r"(?:[\s,\[\]()]|(?:main\.)?list_value)*")


@dataclass(frozen=True)
class OutsideFiles:
    """The files that queries read from a folder. They are held to the rules for a contract's `path`."""

    folder: Path
    settings: Settings

    def permits(self, queries: Iterable[str]) -> set[str]:
        """What DuckDB must be allowed to open for these: each file, and each path as it is written."""
        permits: set[str] = set()
        for path in {path for query in queries for path in _literal_paths(query)}:
            with suppress(TrothError):  # then the query fails, and says why
                if files := self._files(path):
                    permits.update(map(str, files), (path, str(self.folder / path)))
        return permits

    def obstacle(self, query: str) -> Absent | TrothError | None:
        """Why a query's files cannot be read, if that is known."""
        try:
            missing = next((path for path in _literal_paths(query) if not self._files(path)), None)
        except TrothError as error:
            return error
        return (
            None
            if missing is None
            else Absent(f"no file {shown(Path(os.path.normpath(self.folder / missing)))}")
        )

    def _files(self, path: str) -> list[Path]:
        if "://" in path:
            hint = "Give the contract a server of type `s3` or `gcs`, or take it out and exempt the source."
            raise Unsupported(f"{path} is not on this disk, so troth does not read it through DuckDB.", hint)
        files = _matches(path, self.folder)
        if (here := _matches(path, Path.cwd())) and here != files:  # DuckDB would look here first
            message = f"{path} matches other files here than in {shown(self.folder)}."
            raise Unsupported(message, "Run troth in that folder.")
        require_allowed_from(files, self.folder, self.settings)
        return files


def _matches(path: str, folder: Path) -> list[Path]:
    pattern = os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for a file named ~lock.csv
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207
    return sorted(file for name in names if (file := Path(os.path.abspath(folder / name))).is_file())  # noqa: PTH100


def _literal_paths(query: str) -> Iterator[str]:
    """The paths and globs that a query spells out."""
    for argument in _paths("", {"": query}):
        if _ONLY_A_LIST.fullmatch(_LITERAL.sub("", argument)):
            yield from (text.replace("''", "'") for text in _LITERAL.findall(argument))


@contextmanager
def watching_files(
    views: list[str], queries: Mapping[str, str], fetch: Callable[[str], list[Row]]
) -> Iterator[None]:
    """Raise `Changed` at the end if the files behind these views and queries are not those of the start.

    Each query opens them anew, so no transaction holds them still.
    """
    definitions = {name: sql for name, sql in fetch(VIEWS)} if views else {}  # noqa: C416 - rows of any length
    paths = {view: list(_paths(view, definitions)) for view in views}
    paths |= {name: list(_paths("", {"": query})) for name, query in queries.items()}

    def listing(view: str) -> set[Row]:
        files: set[Row] = set()
        for path in paths[view]:
            with suppress(QueryError, QueryRefused):  # then the view fails as well, and says why
                files.update(fetch(f"SELECT filename, size, epoch_us(last_modified) FROM read_blob({path})"))
        return files

    def check() -> None:
        require_unchanged(stamps)
        for view, files in before.items():
            if listing(view) != files:
                raise changed(f"The set of files behind the view {view}")

    before = {view: listing(view) for view in paths}
    stamps = stamped(Path(name) for files in before.values() for name, *_ in files)
    with checked_afterwards(check):
        yield


def _paths(view: str, definitions: Mapping[str, str]) -> Iterator[str]:
    """Each path that a view reads, by itself or through other views, as SQL."""
    names, seen = [view.lower()], {view.lower()}
    for name in names:
        tokens = list(_TOKEN.finditer(definitions.get(name, "")))
        for index, token in enumerate(tokens):
            word = token[0][1:-1].replace('""', '"') if token[0].startswith('"') else token[0]
            if _READER.fullmatch(word.lower()):
                yield from _first_argument(tokens[index + 1 :])
            elif word.lower() in definitions and word.lower() not in seen:
                seen.add(word.lower())
                names.append(word.lower())
            elif word.startswith("'") and index and tokens[index - 1][0].lower() in ("from", "join"):
                yield word
            elif _FILE.fullmatch(word):  # DuckDB writes FROM 'a.csv' as a name
                yield DUCKDB.text(word)


def _first_argument(tokens: list[re.Match[str]]) -> Iterable[str]:
    """The first argument of the call that these tokens open, if they open one."""
    if not tokens or tokens[0][0] != "(":
        return []
    depth = 0
    for token in tokens:
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            return [token.string[tokens[0].end() : token.start()]]
    return []
