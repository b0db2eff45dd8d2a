"""A pattern in an engine's own regex syntax: exactly, or not at all.

Engines disagree on `\\d`, `\\w`, `\\s` and `.`, and some consult the locale. So every set of
characters is spelt out, and no flag is ever set.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import assert_never

from troth.checks.regex import (
    CATEGORIES,
    WORD,
    Anchor,
    Backreference,
    Chars,
    Choice,
    Concat,
    Group,
    Lookaround,
    Opaque,
    Ranges,
    Regex,
    Repeat,
    WordBoundary,
    complement,
    expand,
    merge,
    parse,
)
from troth.errors import Unsupported


@dataclass(frozen=True, kw_only=True)
class RegexSyntax:
    """What an engine's regular expressions can do, and how it is spelt."""

    name: str
    end: str
    """The end of the text, and not also the place before a final line break."""
    escapes: tuple[str, str]
    """Templates for a code point up to U+FFFF, and for one beyond."""
    categories: frozenset[str]
    """The general categories that `\\p{...}` knows."""
    ascii_word_boundary: bool
    """Whether `\\b` and `\\B` mean what they do in ECMA-262."""
    searches_bytes: bool
    """Whether a search also starts in the middle of a UTF-8 character."""
    folds_letter_pairs: bool
    """Whether `[Kk]` in an alternation turns into "k in any case", which takes in the Kelvin sign."""
    lookaround: bool
    captures_in_lookaround: bool
    backreferences: bool
    max_count: int
    """The largest `n` in `{n}`."""
    counts_multiply: bool
    """Whether `max_count` also limits the product of nested counts."""
    max_characters: int
    """The most sets of characters in a pattern, once its counts are unrolled."""
    max_ranges: int
    """The most ranges in all those sets."""


RE2 = RegexSyntax(
    name="RE2",
    end="$",
    escapes=(r"\x{{{:X}}}", r"\x{{{:X}}}"),
    categories=frozenset(CATEGORIES.values()) - {"LC", "C", "Cn"},  # Its `C` leaves out the unassigned.
    ascii_word_boundary=True,
    searches_bytes=True,
    folds_letter_pairs=True,
    lookaround=False,
    captures_in_lookaround=False,
    backreferences=False,
    max_count=1000,
    counts_multiply=True,
    max_characters=10_000,
    max_ranges=200_000,
)

POSTGRES = RegexSyntax(
    name="PostgreSQL",
    end="$",
    escapes=(r"\u{:04X}", r"\U{:08X}"),
    categories=frozenset(),
    ascii_word_boundary=False,
    searches_bytes=False,
    folds_letter_pairs=False,
    lookaround=True,
    captures_in_lookaround=False,
    backreferences=True,
    max_count=255,
    counts_multiply=False,
    max_characters=5_000,
    max_ranges=1_000_000,
)

_ANYTHING = Chars(negated=True)
_NAMED_ESCAPES = {"\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r"}
_SYMBOLS = {(0, None): "*", (1, None): "+", (0, 1): "?"}
_SPECIAL = "\\^$.|?*+()[]{}"
_SPECIAL_IN_CLASS = "\\^-[]"


@lru_cache(maxsize=1024)
def translate(pattern: str, syntax: RegexSyntax) -> str:
    """The engine's pattern that finds a match in the same texts, with the same group numbers.

    Raises `Unsupported` if there is none, and `InvalidPattern` as `parse` does.
    """
    tree = parse(pattern)
    characters, ranges = _size(tree)
    if characters > syntax.max_characters or ranges > syntax.max_ranges:
        raise Unsupported(
            f"The pattern is too large for {syntax.name}.",
            "Replace large repeat counts with `+` or `*`, and state `minLength` and `maxLength`.",
        )
    if syntax.searches_bytes and WordBoundary(negated=True) in _walk(tree):
        # `\B` holds between the bytes of one character, so step over whole characters.
        tree = Concat((Anchor("start"), Repeat(_ANYTHING, 0, None, lazy=True), tree))
    return _Writer(syntax, _settled_groups(tree)).write(tree)


@dataclass(frozen=True)
class _Writer:
    syntax: RegexSyntax
    settled: tuple[Group, ...]
    """The groups that a backreference may name."""
    capturing: bool = True
    in_choice: bool = False

    def write(self, node: Regex) -> str:
        match node:
            case Chars():
                return self.chars(node)
            case Anchor(edge):
                return "^" if edge == "start" else self.syntax.end
            case WordBoundary():
                return self.word_boundary(node)
            case Concat(parts):
                return "".join(self.enclose(p) if isinstance(p, Choice) else self.write(p) for p in parts)
            case Choice(options):
                return "|".join(map(replace(self, in_choice=True).write, options))
            case Repeat():
                return self.repeat(node)
            case Group(body):
                return f"({self.write(body)})" if self.capturing else self.enclose(body)
            case Lookaround():
                return self.lookaround(node)
            case Backreference():
                return self.backreference(node)
            case Opaque(what, hint):
                raise Unsupported(f"The pattern uses {what}, which troth cannot translate.", hint)
            case _:
                assert_never(node)

    def enclose(self, node: Regex) -> str:
        return f"(?:{self.write(node)})"

    def chars(self, node: Chars) -> str:
        text = _chars(node, self.syntax)
        if self.in_choice and self.syntax.folds_letter_pairs and _is_letter_pair(node):
            return text + "{1}"  # A count keeps it from being merged with the options beside it.
        return text

    def word_boundary(self, node: WordBoundary) -> str:
        if self.syntax.ascii_word_boundary:
            return r"\B" if node.negated else r"\b"
        word = Chars(WORD)
        sides = [
            Concat((Lookaround(word, True, outside), Lookaround(word, False, outside == node.negated)))
            for outside in (False, True)
        ]
        return self.enclose(Choice(tuple(sides)))

    def repeat(self, node: Repeat) -> str:
        """A count beyond the engine's limit becomes several in a row. The last one captures."""
        limit = self.syntax.max_count
        if self.syntax.counts_multiply:
            limit = max(1, limit // _nested_count(node.body))
        *first, last = (_quantifier(*count) + "?" * node.lazy for count in _split(node, limit))
        # PostgreSQL cannot count repeats of an empty backreference.
        inner = replace(self, settled=tuple(group for group in self.settled if not _may_be_empty(group)))
        copy = replace(inner, capturing=False).atom(node.body) if first else ""
        return "".join(copy + quantifier for quantifier in first) + inner.atom(node.body) + last

    def atom(self, node: Regex) -> str:
        if isinstance(node, Chars):
            return _chars(node, self.syntax)
        return self.write(node) if isinstance(node, Group | Backreference) else self.enclose(node)

    def lookaround(self, node: Lookaround) -> str:
        if not self.syntax.lookaround:
            raise Unsupported(
                f"The pattern uses {'lookbehind' if node.behind else 'lookahead'}, "
                f"which {self.syntax.name} does not have.",
                "Write it without, or split it into `invalidValues` rules with one pattern each.",
            )
        capturing = self.capturing and self.syntax.captures_in_lookaround
        body = replace(self, settled=(), capturing=capturing).write(node.body)
        # Empty groups stand in for those that the engine does not count, so later ones keep their numbers.
        lost = sum(isinstance(inner, Group) for inner in _walk(node)) if self.capturing != capturing else 0
        return f"(?{'<' * node.behind}{'!' if node.negated else '='}{body})" + "()" * lost

    def backreference(self, node: Backreference) -> str:
        hint = "List the alternatives, or use an `sql` rule."
        if not self.syntax.backreferences:
            raise Unsupported(
                f"The pattern uses a backreference, which {self.syntax.name} does not have.", hint
            )
        for group in self.settled:
            if node.group in (group.number, group.name):
                return f"(?:\\{group.number})"  # Enclosed, or a digit after it would join the number.
        raise Unsupported(
            f"{self.syntax.name} reads a backreference differently if it is inside lookaround, if it is "
            "repeated and may be empty, or if its group is optional, repeated, nested or later.",
            hint,
        )


def _settled_groups(tree: Regex) -> tuple[Group, ...]:
    """The groups that have matched, exactly once, before any backreference to them is tried.

    A backreference to a group that has not matched is empty in ECMA-262, and fails elsewhere.
    """
    settled: list[Group] = []
    named: set[int | str] = set()
    for part in tree.parts if isinstance(tree, Concat) else ():
        named |= {node.group for node in _walk(part) if isinstance(node, Backreference)}
        if isinstance(part, Group) and not named & {part.number, part.name}:
            settled.append(part)
    return tuple(settled)


def _may_be_empty(node: Regex) -> bool:
    match node:
        case Chars():
            return False
        case Choice(options):
            return any(map(_may_be_empty, options))
        case Lookaround() | Repeat(least=0):
            return True
        case _:
            return all(map(_may_be_empty, _children(node)))


def _split(node: Repeat, limit: int) -> Iterator[tuple[int, int | None]]:
    """Counts within the limit that add up to the node's."""
    least, most = node.least, node.most
    while (least if most is None else most) > limit:
        yield min(least, limit), limit
        least, most = max(least - limit, 0), None if most is None else most - limit
    yield least, most


def _quantifier(least: int, most: int | None) -> str:
    if least == most:
        return f"{{{least}}}"
    return _SYMBOLS.get((least, most), f"{{{least},{most or ''}}}")


def _chars(chars: Chars, syntax: RegexSyntax) -> str:
    known = [category for category in chars.categories if category.name in syntax.categories]
    expanded = (run for category in chars.categories if category not in known for run in expand(category))
    ranges, negated = merge([*chars.ranges, *expanded]), chars.negated
    names = "".join(f"\\{'P' if category.negated else 'p'}{{{category.name}}}" for category in known)
    if not names and _reads_better_inverted(ranges):
        ranges, negated = complement(ranges), not negated
    if not negated and not ranges and len(known) == 1:
        return names
    if not negated and not names and len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return _character(ranges[0][0], _SPECIAL, syntax)
    return f"[{'^' * negated}{names}{''.join(_range(low, high, syntax) for low, high in ranges)}]"


def _is_letter_pair(chars: Chars) -> bool:
    match complement(chars.ranges) if chars.negated else chars.ranges:
        case ((upper, upper_end), (lower, lower_end)):
            return upper == upper_end and lower == lower_end == upper + 0x20
        case _:
            return False


def _reads_better_inverted(ranges: Ranges) -> bool:
    """`\\D` is best written `[^0-9]`. Empty brackets cannot be written at all."""
    return not ranges or (len(ranges) > 1 and ranges[0][0] == 0 and ranges[-1][1] == sys.maxunicode)


def _range(low: int, high: int, syntax: RegexSyntax) -> str:
    first, last = (_character(code, _SPECIAL_IN_CLASS, syntax) for code in (low, high))
    return first if low == high else first + "-" * (high - low > 1) + last


def _character(code: int, special: str, syntax: RegexSyntax) -> str:
    char = chr(code)
    if char in special:
        return f"\\{char}"
    if " " <= char <= "~" or char.isalpha():
        return char
    return _NAMED_ESCAPES.get(char) or syntax.escapes[code > 0xFFFF].format(code)


def _children(node: Regex) -> tuple[Regex, ...]:
    match node:
        case Concat(children) | Choice(children):
            return children
        case Repeat(body) | Group(body) | Lookaround(body):
            return (body,)
        case _:
            return ()


def _walk(node: Regex) -> Iterator[Regex]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _copies(node: Regex) -> int:
    """How many times an engine unrolls the node's body."""
    return max(node.least, node.most or 0, 1) if isinstance(node, Repeat) else 1


def _nested_count(node: Regex) -> int:
    return _copies(node) * max(map(_nested_count, _children(node)), default=1)


def _size(node: Regex) -> tuple[int, int]:
    """The sets of characters in the unrolled pattern, and the ranges in them."""
    if isinstance(node, Chars):
        return 1, len(node.ranges) + sum(len(expand(category)) for category in node.categories)
    characters, ranges = zip(*[_size(child) for child in _children(node)] or [(1, 0)], strict=True)
    return sum(characters) * _copies(node), sum(ranges) * _copies(node)
