"""Editing without a browser: what is saved, what is refused, and what the commands say of unsaved text."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import contract, database, write
from tests.support.git import commit
from troth import TrothError
from troth.editor.checks import Checker
from troth.editor.desk import Desk
from troth.editor.document import ChangedOnDisk, Document
from troth.editor.shapes import Shape

TEXT = """\
# Ours.
apiVersion: v3.2.0
kind: DataContract
id: c
version: 1.10  # not 1.1
description: {purpose: 'Café'}
schema:
  - name: t  # the table
    properties:
      - {name: a, examples: [NO, 010]}
"""


def put(document, location, value, source=None):
    document.edit(lambda data: Shape.of(data, location).set(data, value), source)


@pytest.mark.parametrize(
    "stored",
    [
        lambda text: text.encode(),
        lambda text: text.encode().rstrip(),
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 3).encode(),
    ],
    ids=["plain", "no last line end", "Windows", "mixed"],
)
def test_saving_changes_only_what_was_edited(stored):
    (path := Path("c.odcs.yaml")).write_bytes(stored(TEXT))
    document = Document(path)
    put(document, ("schema", 0, "name"), "orders")
    document.save()
    assert path.read_bytes() == stored(TEXT.replace("name: t ", "name: orders "))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_left_alone_or_else_becomes_utf_8(encoding):
    (path := Path("c.odcs.yaml")).write_bytes(TEXT.encode(encoding))
    (document := Document(path)).save()
    assert path.read_bytes() == TEXT.encode(encoding)
    put(document, ("id",), "d")
    document.save()
    assert path.read_bytes() == TEXT.replace("id: c", "id: d").encode()


def test_a_field_that_is_empty_for_a_moment_keeps_its_place_and_is_one_undo():
    document = Document(Path(write("c.odcs.yaml", TEXT)))
    for typed in ("1.1", None, "2", "2.0.0"):
        put(document, ("version",), typed, source="version")
    assert document.now.text == TEXT.replace("1.10", "'2.0.0'")
    document.undo()
    assert (document.now.text, document.can_undo) == (TEXT, False)


def test_a_part_comes_with_its_first_key_and_goes_with_its_last():
    document = Document(Path(write("c.odcs.yaml", TEXT)))
    put(document, ("price", "priceAmount"), 5)
    assert "price:\n  priceAmount: 5\n" in document.now.text
    put(document, ("price", "priceAmount"), None)
    assert document.is_saved


def test_a_change_on_disk_is_replaced_only_as_it_was_seen():
    document = Document(path := Path(write("c.odcs.yaml", TEXT)))
    put(document, ("id",), "mine")
    path.write_text("theirs")
    seen = document.changed_on_disk()
    path.write_text("theirs, again")
    for replacing in (None, seen):
        with pytest.raises(ChangedOnDisk):
            document.save(replacing)
    assert path.read_text() == "theirs, again"


@pytest.mark.parametrize(
    "name", ["../out.odcs.yaml", ".git/x.odcs.yaml", "linked/x.odcs.yaml", "models.yml", "c.odcs.yaml"]
)
def test_a_new_file_is_a_contract_in_the_project(name, monkeypatch):
    write("project/c.odcs.yaml", TEXT)
    Path("elsewhere").mkdir()
    Path("project/linked").symlink_to("../elsewhere")
    before = set(Path().resolve().rglob("*"))
    monkeypatch.chdir("project")
    with pytest.raises(TrothError):
        Desk(()).create(Path(name), "", "", None)
    assert (set(Path("..").resolve().rglob("*")), Path("c.odcs.yaml").read_text()) == (before, TEXT)


@pytest.mark.parametrize("target", ["../out.odcs.yaml", "dbt_project.yml"])
def test_nothing_else_is_written_through_a_link(target, monkeypatch):
    write(f"project/{target}", "name: other\n")
    monkeypatch.chdir("project")
    Path("c.odcs.yaml").symlink_to(target)
    document = (desk := Desk(())).open(Path("c.odcs.yaml"))
    document.set_text(TEXT)
    with pytest.raises(TrothError, match="editor"):
        desk.save(document)
    assert Path(target).read_text() == "name: other\n"


def test_only_a_contract_is_opened():
    write(".env", "SECRET=1")
    with pytest.raises(TrothError, match="not one of"):
        Desk(()).open(Path(".env"))


def test_an_emptied_text_is_judged_and_not_the_file():
    database("CREATE TABLE t (a INT)")
    checker = Checker(Desk(()), Path(contract("schema: [{name: t}]")))
    assert [each.rule for each in checker.lint("").findings] == ["not-a-contract"]
    assert checker.compare(checker.lint("")).fault
    assert [run.result for run in checker.test("", None).runs] == ["error"]


@pytest.mark.parametrize("in_git", [True, False])
def test_a_renamed_key_is_breaking_and_hits_those_who_refer_to_its_id(in_git):
    path = Path(contract("schema: [{name: t, properties: [{name: a, id: key}]}]"))
    contract(
        "schema: [{name: u, properties: [{name: b, relationships: [{to: 'c.odcs.yaml#/schema/t/properties/key'}]}]}]",
        "u.odcs.yaml",
        id="child",
    )
    if in_git:
        commit()
    checker = Checker(Desk(()), path)
    compared = checker.traced(checker.compare(checker.lint(path.read_text().replace("name: a", "name: z"))))
    (revision,) = compared.revisions
    assert (compared.base, revision.least_version) == ("main" if in_git else "the saved file", "2.0.0")
    assert [(each.rule, "child" in each.affected) for each in revision.differences] == [
        ("column-renamed", True)
    ]


@pytest.mark.shared
def test_opening_and_saving_a_public_contract_changes_no_byte():
    """Nor does an edit that is typed and taken back, and one that stays changes one line."""
    shutil.copytree(
        Path(os.environ.get("TROTH_SHARED", "shared"), "odcs/public-contracts"),
        "all",
        copy_function=shutil.copyfile,
    )
    desk = Desk(paths := sorted(Path("all").rglob("*.y*ml")))
    assert len(paths) > 150
    for path in paths:
        before, document = path.read_bytes(), desk.open(path)
        desk.save(document)
        assert path.read_bytes() == before
        put(document, ("kind",), "Edited")
        desk.save(document)
        lines = zip(before.split(b"\n"), path.read_bytes().split(b"\n"), strict=True)
        assert sum(old != new for old, new in lines) == 1, path
        put(document, ("kind",), "DataContract")
        desk.save(document)
        assert path.read_bytes() == before, path
