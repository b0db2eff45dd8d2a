"""Writing answers into a review file, as a person would."""

import re
from pathlib import Path


def say_yes_to_all(folder="."):
    for file in Path(folder).rglob("REVIEW.md"):
        file.write_text(re.sub(r"(?m)^\*\*Answer:\*\*$", "**Answer:** yes", file.read_text()))


def answer(heading, text, file="REVIEW.md"):
    """Answer the first question whose heading holds these words."""
    before = Path(file).read_text()
    pattern = rf"(### [^\n]*{re.escape(heading)}.*?\n\*\*Answer:\*\*)"
    after, count = re.subn(pattern, lambda found: f"{found[1]} {text}", before, count=1, flags=re.DOTALL)
    assert count, before
    Path(file).write_text(after)
