"""Where the boxes and arrows of a lineage go. A template makes the SVG."""

from dataclasses import dataclass

from troth.site.lineage import Arrow, Box, Lineage

_LETTER = 7.3
"""The width of a character of 12px monospace."""
_LONGEST = 32
_WIDTH, _HEIGHT, _ROW, _GAP, _MARGIN = 148, 60, 72, 36, 4


@dataclass(frozen=True)
class PlacedBox:
    """A box with its position and size."""

    box: Box
    label: str
    x: int
    y: int
    width: int
    height: int = _HEIGHT


@dataclass(frozen=True)
class PlacedArrow:
    """An arrow as two SVG paths."""

    line: str
    head: str
    kind: str


@dataclass(frozen=True)
class Picture:
    """A lineage that is laid out, in pixels."""

    width: int
    height: int
    boxes: list[PlacedBox]
    arrows: list[PlacedArrow]


def draw(lineage: Lineage) -> Picture:
    """Lay out a lineage. Columns run from upstream to downstream, and each is centred."""
    columns: dict[int, list[int]] = {}
    for place, box in enumerate(lineage.boxes):
        columns.setdefault(box.column, []).append(place)
    rows = max(map(len, columns.values()))
    placed: dict[int, PlacedBox] = {}
    x = _MARGIN
    for _, places in sorted(columns.items()):
        labels = {place: _shortened(lineage.boxes[place].name) for place in places}
        width = max(_WIDTH, round(_LETTER * max(map(len, labels.values()))) + 22)
        top = _MARGIN + (rows - len(places)) * _ROW // 2
        for row, place in enumerate(places):
            placed[place] = PlacedBox(lineage.boxes[place], labels[place], x, top + row * _ROW, width)
        x += width + _GAP
    arrows = [_placed(arrow, placed) for arrow in lineage.arrows]
    return Picture(x - _GAP // 4, (rows - 1) * _ROW + _HEIGHT + 2 * _MARGIN, list(placed.values()), arrows)


def _shortened(name: str) -> str:
    """A long name without its start, since a table's own name comes last."""
    return name if len(name) <= _LONGEST else f"…{name[1 - _LONGEST :]}"


def _placed(arrow: Arrow, placed: dict[int, PlacedBox]) -> PlacedArrow:
    start, end = placed[arrow.start], placed[arrow.end]
    x1 = start.x if end.x < start.x else start.x + start.width
    x2, side = (end.x, -1) if end.x > start.x else (end.x + end.width, 1)
    y1, y2 = start.y + _HEIGHT // 2, end.y + _HEIGHT // 2
    pull = _GAP * 2 // 3
    bend = f"C{x1 + (-pull if end.x < start.x else pull)} {y1} {x2 + side * pull} {y2} {x2} {y2}"
    head = f"M{x2 + side * 6} {y2 - 4}L{x2} {y2}l{side * 6} 4"
    return PlacedArrow(f"M{x1} {y1}{bend}", head, arrow.kind)
