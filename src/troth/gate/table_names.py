"""Finding the tables that SQL names, whether or not `ref` wrote the name."""

from collections.abc import Iterable, Iterator

from troth.dbt.manifest import Resource
from troth.diff.constraints import sql_tokens


class TableNames:
    """Some nodes, by the names of their tables."""

    def __init__(self, nodes: Iterable[Resource]) -> None:
        self._nodes: dict[str, list[Resource]] = {}
        for node in nodes:
            for name in (node.identifier, f"{node.schema}.{node.identifier}"):
                self._nodes.setdefault(name.casefold(), []).append(node)

    def found_in(self, sql: str) -> Iterator[Resource]:
        """Those that stand after their schema, or alone after FROM or JOIN where no CTE has the name."""
        words = list(filter(None, (token.strip('"`').casefold() for token in sql_tokens(sql))))
        places = list(zip(["", *words], words, [*words[1:], ""], strict=False))
        ctes = {word for a, word, b in places if a in ("with", "recursive", ",") and b in ("as", "(")}
        for before, word, after in places:
            if word == ".":
                is_uncompiled = before == "}"  # as in `{{ target.schema }}.orders`
                yield from self._nodes.get(after if is_uncompiled else f"{before}.{after}", ())
            elif before in ("from", "join") and after not in (".", "(") and word not in ctes:
                yield from self._nodes.get(word, ())
