"""Wording, and users' text made safe for the place where it is shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_COMMAND_AT_START = re.compile(r"(?<![^\r\n])((?:[^\S\r\n]|\x1b\[[\d;]*m)*+):(?=:)")
_COMMAND_ANYWHERE = re.compile(r"(?i)##(?=(?:vso|teamcity)?\[)")


def printable(text: str) -> str:
    """Control characters spelt out: they could repaint a terminal, and XML forbids them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def comma_separated(given: str | Iterable[str]) -> frozenset[str]:
    """The names in an option that may be repeated, and may list several as `a, b`."""
    entries = [given] if isinstance(given, str) else given or ()
    return frozenset(name.strip() for entry in entries for name in entry.split(",")) - {""}


def first_few(words: Sequence[str], most: int = 8) -> str:
    """A list for a sentence, cut short if it is long: `a, b and 3 more`."""
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def markdown(text: str) -> str:
    """Text in which nothing is markup or a mention. An underscore within a word is neither."""
    return _as_text(one_line(text))


def markdown_message(text: str) -> str:
    """As `markdown`, but a plain name in backticks is set as code."""
    parts = re.split(r"((?<![^ (])`[\w-][\w .,:=/()-]*`)", one_line(text))
    return "".join(part if at % 2 else _as_text(part) for at, part in enumerate(parts))


def from_markdown(text: str) -> str:
    """The text that `markdown` was given."""
    return re.sub(r"\\(\W|_)", r"\1", text).replace("@\u200b", "@")


def _as_text(line: str) -> str:
    escaped = re.sub(r"[^\W_]+(?:_+[^\W_]+)*|[\\`*_\[\]<>|&~$]|^#|#$", _escaped, line)
    return re.sub(r"(?<!\w)@", "@\u200b", escaped)


def _escaped(match: re.Match[str]) -> str:
    return match[0] if match[0][0].isalnum() else f"\\{match[0]}"


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{printable(code)}\n{fence}"


def markdown_table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *(tuple(map(markdown_message, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass(frozen=True)
class Style:
    """Makes text printable and, if `color` is on, styles it: `style("Kept", "bold", "green")`."""

    color: bool = False

    def __call__(self, text: str, *styles: str) -> str:
        if not (self.color and styles and text):
            return printable(text)
        import rich.style  # only a terminal pays for it

        return rich.style.Style.parse(" ".join(styles)).render(printable(text))


def mermaid_text(text: str) -> str:
    """All but plain characters become entity codes, so that no name is markup or ends its label."""
    return re.sub(r"[^\w .,()/-]", lambda match: f"#{ord(match[0])};", one_line(text))


def defused(text: str) -> str:
    """Text that holds no command for a CI service, which reads them from a job's log.

    A space goes into each `::error`, `##[error]` and `##vso[`.
    """
    return _COMMAND_ANYWHERE.sub("## ", _COMMAND_AT_START.sub(r"\1: ", text))


def defused_json(text: str) -> str:
    """The same JSON. No line of it can start with a colon."""
    return _COMMAND_ANYWHERE.sub(r"#\\u0023", text)
