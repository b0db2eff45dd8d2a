"""Parsing one statement. What SQLGlot cannot read in a list of columns is set aside, and the rest is parsed.

So an unknown type or clause costs no more than itself, in any dialect.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from sqlglot import Dialect, Token, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

_Unit = list[Token]
"""One token, or a pair of brackets with all that is in them."""

_CLOSERS = {TokenType.L_PAREN: TokenType.R_PAREN, TokenType.L_BRACKET: TokenType.R_BRACKET}
_CONSTRAINT_WORDS = {"CONSTRAINT", "CHECK", "INDEX", "KEY"}
_CLAUSE_WORDS = {
    *("CONSTRAINT", "AS", "OPTIONS", "CHARSET", "COMPRESSION", "STORAGE", "ENCRYPT", "ENCRYPTED", "MASK"),
    *("MASKED", "SPARSE", "FILESTREAM", "ROWGUIDCOL", "HIDDEN", "VISIBLE", "INVISIBLE", "SRID", "DISTKEY"),
    *("SORTKEY", "COLUMN_FORMAT"),
}
"""Words that end a column's type, beside those with which SQLGlot knows that a clause starts."""
_LONGEST_CLAUSE = 40
"""In units. Every run of them may be tried, so the time grows with the square."""


@dataclass(frozen=True)
class Unread:
    """What was set aside of one column."""

    type: str | None
    """Its type as written, if that was."""
    clauses: tuple[str, ...]


@dataclass
class Statement:
    """One statement of a script, with the tokens and the text that it is parsed from."""

    tokens: list[Token]
    script: str
    dialect: Dialect
    tree: exp.Expression | None = None
    """The parsed statement, or None if SQLGlot does not understand it."""
    fault: str = ""
    """Where it does not, as the end of a sentence."""
    unread_constraints: list[str] = field(default_factory=list)
    _unread: dict[int, Unread] = field(default_factory=dict)
    """By where the column's name starts."""

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @property
    def text(self) -> str:
        return self.script[self.tokens[0].start : self.tokens[-1].end + 1]

    def sql(self, node: exp.Expression) -> str:
        with suppress(AttributeError):  # SQLGlot parses some fragments that it cannot write
            return node.sql(self.dialect, comments=False)
        return "A clause that is cut short"

    def unread(self, column: exp.ColumnDef) -> Unread:
        return self._unread.get(column.this.meta.get("start"), Unread(None, ()))

    def written_type(self, column: exp.ColumnDef) -> str | None:
        """A column's type as its author spelt it. SQLGlot's spelling does not always mean the same."""
        end = column.this.meta.get("end", len(self.script))
        after = [token for token in self.tokens if token.start > end][:200]
        depth = 0
        for token, following in zip(after, [*(each.text for each in after[1:]), ""], strict=False):
            depth += (token.text in ("(", "<", "[")) - (token.text in (")", ">", "]"))
            text = self._written([[after[0], token]])
            with suppress(SqlglotError, ValueError):
                is_whole = not depth and following != "("
                if is_whole and exp.DataType.build(text, self.dialect, udt=True) == column.kind:
                    return text
        return self.sql(column.kind) if column.kind else None

    def parse(self) -> None:
        self.tree, self.fault = self._tree(self.tokens)

    def parse_table(self) -> None:
        """Parse a CREATE TABLE, or an ALTER TABLE, without what cannot be read of its columns."""
        self.parse()
        if self.tree is None:
            units, alters = self._units(self.tokens), self.tokens[0].token_type is TokenType.ALTER
            self.tree, self.fault = self._tree(self._altering(units) if alters else self._creating(units))

    def parse_domain(self) -> None:
        """Parse a CREATE DOMAIN as a table of that name, whose one column is VALUE."""
        units = self._units(self.tokens[2:])
        if list(map(_word, units[:3])) == ["IF", "NOT", "EXISTS"]:
            units = units[3:]
        length = 1
        while length < len(units) and _word(units[length]) == ".":
            length += 2
        name, rest = _flat(units[:length]), units[length:]
        if rest and _word(rest[0]) == "AS":
            length, rest = length + 1, rest[1:]
        if rest:
            before = units[length - 1][-1]  # its type is looked for after this
            value = Token(TokenType.IDENTIFIER, "VALUE", before.line, before.col, before.start, before.end)
            self.tree, self.fault = self._tree(self._table_of(self._element([[value], *rest]), name))

    def _creating(self, units: list[_Unit]) -> list[Token]:
        for at, unit in enumerate(units):
            if _word(unit) == "AS":  # a query follows
                break
            if unit[0].token_type is TokenType.L_PAREN:
                elements = filter(None, map(self._element, _between_commas(self._units(unit[1:-1]))))
                listed = _with_commas(list(elements))
                return [*_flat(units[:at]), unit[0], *listed, unit[-1], *_flat(units[at + 1 :])]
        return self.tokens

    def _altering(self, units: list[_Unit]) -> list[Token]:
        actions = []
        for action in _between_commas(units):
            words = list(map(_word, action))
            at = words.index("ADD") + 1 if "ADD" in words else len(words)
            for optional in (["COLUMN"], ["IF", "NOT", "EXISTS"]):
                at += len(optional) if words[at : at + len(optional)] == optional else 0
            adds_a_column = at < len(action) and not self._is_constraint(action[at:])
            actions.append(
                [*_flat(action[:at]), *self._element(action[at:])] if adds_a_column else _flat(action)
            )
        return _with_commas(actions)

    def _element(self, units: list[_Unit]) -> list[Token]:
        """The tokens that can be read of a column or of a table's constraint."""
        if not units or self._parsed_element(_flat(units)):
            return _flat(units)
        if self._is_constraint(units):
            self.unread_constraints.append(self._written(units))
            return []
        first, text = units[0][0], units[0][0].text
        if len(units[0]) > 1 or len(units) == 1 or not (_is_quoted(first) or text[:1].isidentifier()):
            return _flat(units)  # no column, so the statement is at fault, or the dialect
        name = Token(TokenType.IDENTIFIER, text, first.line, first.col, first.start, first.end)
        return self._column(name, units[1:])

    def _column(self, name: Token, units: list[_Unit]) -> list[Token]:
        def is_a_type(length: int) -> bool:
            column = self._parsed_element([name, *_flat(units[:length])])
            return isinstance(column, exp.ColumnDef) and bool(column.kind) and not column.constraints

        known = next(filter(is_a_type, range(min(len(units), _LONGEST_CLAUSE), 0, -1)), 0)
        at = known or int(not self._starts_a_clause(units))
        while at < len(units) and not self._starts_a_clause(units[at:]):
            at += 1
        type = self._written(units[:at]) if at != known else None
        kept = [name, *(self.dialect.tokenize("INT") if type else _flat(units[:at]))]

        skipped: list[list[_Unit]] = [[]]
        while at < len(units):
            ends = range(min(len(units), at + _LONGEST_CLAUSE), at, -1)
            is_readable = (end for end in ends if self._parsed_element([*kept, *_flat(units[at:end])]))
            if self._starts_a_clause(units[at:]) and (end := next(is_readable, None)):
                kept += _flat(units[at:end])
                skipped.append([])
                at = end
            else:
                # Or the NULL of `DEFAULT ON NULL`, and the NOT NULL of `IS NOT NULL`, would be a clause.
                end = at + (2 if _word(units[at]) in ("ON", "IS") else 1)
                skipped[-1] += units[at:end]
                at = end
        self._unread[name.start] = Unread(type, tuple(self._written(each) for each in skipped if each))
        return kept

    def _starts_a_clause(self, units: Sequence[_Unit]) -> bool:
        word, known = _word(units[0]), self.dialect.parser_class.CONSTRAINT_PARSERS
        is_charset = list(map(_word, units[:2])) == ["CHARACTER", "SET"]
        is_zone = word == "WITH" and "ZONE" in map(_word, units[:4])
        return is_charset or ((word in known or word in _CLAUSE_WORDS) and not is_zone)

    def _is_constraint(self, units: Sequence[_Unit]) -> bool:
        """Whether it is a table's constraint. `period interval` and `exclude my.type` are columns."""
        parser, word = self.dialect.parser_class, _word(units[0])
        has_a_type = word != "CONSTRAINT" and len(units) > 1 and units[1][0].token_type in parser.TYPE_TOKENS
        is_whole = word in ("CONSTRAINT", "LIKE") or any(len(unit) > 1 for unit in units)
        is_known = word in parser.SCHEMA_UNNAMED_CONSTRAINTS or word in _CONSTRAINT_WORDS
        return is_known and is_whole and not has_a_type

    def _parsed_element(self, tokens: list[Token]) -> exp.Expression | None:
        tree, _ = self._tree(self._table_of(tokens, self.dialect.tokenize("t")))
        return next(iter(tree.this.expressions), None) if tree else None

    def _table_of(self, element: list[Token], name: list[Token]) -> list[Token]:
        create, table, opening, closing = self.dialect.tokenize("CREATE TABLE ()")
        return [create, table, *name, opening, *element, closing]

    def _tree(self, tokens: list[Token]) -> tuple[exp.Expression | None, str]:
        try:
            tree = self.dialect.parser().parse(tokens, self.script)[0]
        except ParseError as error:
            near = error.errors[0] if error.errors else {}
            return None, f" near `{near.get('highlight')}` on line {near.get('line')}"
        except RecursionError:
            return None, ", since it nests too deeply"
        except (AttributeError, IndexError, TypeError):  # SQLGlot stumbles over some fragments
            return None, ""
        return (tree if isinstance(tree, exp.Expression) and not isinstance(tree, exp.Command) else None), ""

    def _units(self, tokens: list[Token]) -> list[_Unit]:
        units: list[_Unit] = []
        awaited: list[TokenType] = []
        for before, token in zip([None, *tokens], tokens, strict=False):
            if awaited:
                units[-1].append(token)
            else:
                units.append([token])
            may_nest = before and before.token_type in self.dialect.parser_class.NESTED_TYPE_TOKENS
            if token.token_type in _CLOSERS:
                awaited.append(_CLOSERS[token.token_type])
            elif token.token_type is TokenType.LT and may_nest and set(awaited) <= {TokenType.GT}:
                awaited.append(TokenType.GT)  # as in STRUCT<a INT, b INT>
            elif awaited and token.token_type is awaited[-1]:
                awaited.pop()
        return units

    def _written(self, units: Sequence[_Unit]) -> str:
        return " ".join(self.script[units[0][0].start : units[-1][-1].end + 1].split())


def _word(unit: _Unit) -> str:
    return "" if len(unit) > 1 or _is_quoted(unit[0]) else unit[0].text.upper()


def _is_quoted(token: Token) -> bool:
    return token.token_type in (TokenType.IDENTIFIER, TokenType.STRING)


def _flat(units: Sequence[_Unit]) -> list[Token]:
    return list(chain.from_iterable(units))


def _between_commas(units: list[_Unit]) -> Iterator[list[_Unit]]:
    commas = [at for at, unit in enumerate(units) if _word(unit) == ","]
    for before, after in zip([-1, *commas], [*commas, len(units)], strict=True):
        yield units[before + 1 : after]


def _with_commas(elements: list[list[Token]]) -> list[Token]:
    return [token for each in elements for token in (Token(TokenType.COMMA, ","), *each)][1:]
