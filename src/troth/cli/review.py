"""`troth review`, and its questions in the terminal."""

import sys
import textwrap
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from troth.base.errors import TrothError
from troth.base.text import Style, one_line
from troth.cli import common
from troth.cli.delivery import Delivery, read_key, read_line, say, wants_color
from troth.drafting.questions import Question, heading, joined, yaml_of
from troth.project.workspace import Workspace
from troth.reviewing.answers import example_of
from troth.reviewing.items import Item
from troth.reviewing.review import Review

_LINES_SHOWN = 25


@click.command("review")
@click.argument("file", type=Path, metavar="[FILE]", required=False)
@click.option("--apply", is_flag=True, help="Ask nothing, and take the answers that are written in the file.")
@common.outputs("json")
@common.config_file
@common.debug
def command(file: Path | None, apply: bool, delivery: Delivery, config_file: Path | None) -> int:
    """Ask the open questions, and put the answers into the contracts.

    FILE is a review file. By default it is each REVIEW.md of the project.

    Example: troth review
    """
    review = Review(file, Workspace.here(config_file))
    if apply:
        review.apply()
    elif not delivery.printed:
        _Interview(review).run()
    return delivery.deliver(review.report())


class _Interview:
    """The open questions in the order of the files, each answered with one key."""

    def __init__(self, review: Review) -> None:
        self.review, self.style = review, Style(wants_color(sys.stderr))
        items = {id(each.question): each for each in review.open_items()}
        groups = joined(each.question for each in items.values())
        self.pending = deque([items[id(each)] for each in group] for group in groups)
        self.asked = 0

    def run(self) -> None:
        while self.pending:
            if group := list(filter(self.review.is_open, self.pending.popleft())):
                self.asked += 1
                if not self._ask(group):
                    break
        if self.asked:
            say("", err=True)

    def _ask(self, group: list[Item]) -> bool:
        """Whether to go on."""
        question = group[0].question
        like = [each for each in self.pending if _is_alike(each[0].question, question)]
        takes_yes, example = question.takes_yes, example_of(question)
        example = example or (f"Such as: all but {question.column}" if len(group) > 1 else None)
        keys = {
            "y": "yes" if takes_yes else None,
            "n": "no",
            "v": "a value or a note" if example else "a note",
            "o": "one by one" if len(group) > 1 else None,
            "a": f"yes to all {len(like) + 1} like it" if like and takes_yes else None,
            "s": "skip",
            "q": "quit",
        }
        say("\n".join(self._shown([each.question for each in group])), err=True)
        say(
            "  "
            + "  ".join(f"{self.style(key, 'bold', 'cyan')} {text}" for key, text in keys.items() if text),
            err=True,
        )
        while (key := read_key().lower() or "q") and not keys.get(key):
            pass
        if key == "o":
            self.pending.extendleft([each] for each in reversed(group))
            self.asked -= 1
        elif key == "a":
            say(f"  Yes to {len(like) + 1} questions? {self.style('y', 'bold', 'cyan')} confirms.", err=True)
            if read_key().lower() != "y":
                return self._ask(group)
            self.pending = deque(each for each in self.pending if not _is_alike(each[0].question, question))
            self._answer(
                [*group, *(item for each in like for item in each if self.review.is_open(item))], "yes"
            )
        elif key in "yn":
            self._answer(group, keys[key] or "")
        elif key == "v":
            if text := read_line(f"  {self.style(example, 'dim')}\n  > " if example else "  > "):
                self._answer(group, text)
            else:
                return self._ask(group)
        return key != "q"

    def _answer(self, items: Sequence[Item], text: str) -> None:
        left = self.review.answer(items, text)
        for reason in dict.fromkeys(each.reason for each in left):
            say(f"  {self.style('Kept for a person.', 'yellow')} {one_line(reason)}", err=True)
        if len(left) < len(items):
            say(f"  {self.style(one_line(text), 'green')}", err=True)

    def _shown(self, group: Sequence[Question]) -> Iterator[str]:
        style, (subject, wording) = self.style, heading(group)
        place = f"[{self.asked}/{self.asked + len(self.pending)}]"
        yield f"\n{style(place, 'dim')} {style(one_line(f'{subject}: {wording}'), 'bold')}"
        try:
            group = list(map(self.review.show, group))
        except TrothError as error:
            yield f"  {style(one_line(f'Its values cannot be read. {error}'), 'yellow')}"
        yield from (
            style(line)
            for line in textwrap.wrap(group[0].evidence, 108, initial_indent="  ", subsequent_indent="  ")
        )
        lines = yaml_of(group).splitlines()
        more = [f"and {len(lines) - _LINES_SHOWN:,} more lines"] if len(lines) > _LINES_SHOWN else []
        yield from (f"    {style(line, 'dim')}" for line in (*lines[:_LINES_SHOWN], *more))


def _is_alike(other: Question, question: Question) -> bool:
    """Whether one yes may serve both: `Is its type date?` is like `Is its type integer?`."""
    starts = ("Is its type ", "Does it refer to ", question.question)
    return other.takes_yes and any(
        other.question.startswith(each) for each in starts if question.question.startswith(each)
    )
