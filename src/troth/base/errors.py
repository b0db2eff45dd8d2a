"""Every exception that troth raises on purpose."""

from troth.base.findings import Finding, Span


class TrothError(Exception):
    """Something that the user can put right: what is wrong, and what to do."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class Mistake(TrothError):
    """A part of a contract that has no meaning as written. `rule` is its lint rule."""

    def __init__(self, rule: str, message: str, span: Span, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.finding = Finding(rule, "error", message, span, hint)


class Unsupported(TrothError):
    """A promise with a meaning that cannot be checked here. It is reported as unchecked."""


class Unreachable(TrothError):
    """The server cannot be used: no driver, no connection, or a connection that was lost."""


class QueryError(TrothError):
    """A query failed on one of its expressions. The same query without it may succeed."""


class BadValue(QueryError):
    """A query met a value that it could not convert."""


class QueryRefused(TrothError):
    """A query ran out of time or permission. Splitting it would not help."""


class Unreadable(TrothError):
    """A data file does not parse. That breaks its contract."""


class Ambiguous(TrothError):
    """The values in one column of a file can be read in two ways."""

    def __init__(self, column: str, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.column = column


class Changed(TrothError):
    """Data was replaced under a run, so what it has measured may mix two states. The run starts over."""


class Terminated(KeyboardInterrupt):
    """SIGTERM. A kind of Ctrl-C, since that is what makes each driver cancel its query on the server."""
