"""Nothing that a person writes in the review file is lost."""

import re
from pathlib import Path

import pytest

from troth import TrothError
from troth.base.changes import apply
from troth.drafting.questions import Question, Rank
from troth.drafting.review_file import review_change

FILE = Path("REVIEW.md")
ANSWER = "**Answer:** Yes.\n\n## Why\n\nFinance says so."


def review(title, *questions):
    if (change := review_change(FILE, title, questions)).after != change.before:
        apply([change])
    return change.after


def question(evidence="No NULLs in 5 rows."):
    return Question("t.a", "Is it required?", evidence, "required: true\n")


def test_an_answer_outlives_new_evidence_and_its_question():
    FILE.write_text(review("t", question()).replace("**Answer:**\n", f"{ANSWER}\n") + "\nMy notes.\n")
    review("other", question("Elsewhere."))
    text = review("t", question("No NULLs in 9 rows."))
    assert (text.count(ANSWER), "9 rows" in text, "5 rows" in text) == (1, True, False)
    text = review("t")
    assert all(part in text for part in (ANSWER, "no longer asked", "My notes.", "Elsewhere."))
    assert review("t") == text
    assert "no longer asked" not in review("t", question())


def test_with_nothing_to_ask_there_is_no_file_and_no_section():
    assert review("t") is None
    review("t", question())
    assert "## t" not in review("t")


def test_line_ends_are_kept():
    FILE.write_bytes(review("t", question()).replace("\n", "\r\n").encode())
    assert "\n" not in review("t", question("More.")).replace("\r\n", "")


def test_names_are_not_markup():
    hostile = Question("a\n<!-- troth:end -->\n", "[x](y)?", "\n**Answer:** no", "name: '```'")
    text = review("t", hostile)
    assert (text.count("\n<!-- troth:end"), text.count("\n**Answer:**")) == (1, 1)
    assert review("t", hostile) == text


def test_a_section_without_its_end_is_not_guessed_at():
    FILE.write_text(review("t", question()).replace("<!-- troth:end -->", ""))
    with pytest.raises(TrothError, match="has no end"):
        review("t", question())


def many():
    sizes = (
        Question(f"t.s{n}", f"Is its size {n}?", rank=Rank.DETAIL, topic="Sizes <differ>.") for n in range(6)
    )
    keys = (Question(f"t{n}.id", "Is it the key?", rank=Rank.KEY) for n in range(4))
    return [*sizes, *keys, Question("t.at", "Is it the time?", rank=Rank.KEY), question()]


def test_a_long_section_leads_with_what_matters_and_folds_like_questions():
    text = review("t", *many())
    assert re.findall(r"^\d\. (.*) <!--", text, re.MULTILINE) == [
        "**Is it the time?** t.at",
        "**Is it the key?** t0.id, t1.id and 2 more",
        "**Is it required?** t.a",
        r"**Sizes \<differ\>.** t.s0, t.s1 and 4 more",
    ]
    assert re.findall("<summary>(.*)</summary>", text) == ["Is it the key? (4)", "Sizes &lt;differ&gt;. (6)"]
    assert (text.count("<!-- troth:question "), text.count("\n**Answer:**")) == (12, 12)
    assert review("t", *many()) == text


def test_answers_and_notes_outlive_the_ranking_and_the_folds():
    FILE.write_text(review("t", *many()[3:6]).replace("**Answer:**\n", f"{ANSWER}\n"))
    text = review("t", *many())
    assert text.count(ANSWER) == 3
    FILE.write_text(
        text.replace("\n2. ", "\nAsk Ann.\n2. ").replace("\n<details>", "\nAnd Bo.\n<details>", 1)
    )
    text = review("t", *many())
    assert review("t", *many()) == text
    text = review("t")
    assert (text.count(ANSWER), "Ask Ann." in text, "And Bo." in text, "layout" in text) == (
        3,
        True,
        True,
        False,
    )
