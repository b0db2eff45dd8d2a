"""The editor in Chromium, under a mouse and a keyboard."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import troth
from tests.support import database, write
from tests.support.browser import INSTALL_HINT, chromium, find_chromium
from tests.support.editor import Screen, editing
from tests.support.git import commit

pytestmark = pytest.mark.slow

DATA = "CREATE TABLE orders AS SELECT i AS id, if(i % 2 = 0, 'open', 'closed') AS status, i % 7 - 1 AS amount FROM range(50) t(i)"
ORDERS = """\
# Owned by finance.
apiVersion: v3.2.0
kind: DataContract
id: {name}
version: 1.0.0
status: active
servers:
  - {{server: dev, type: duckdb, database: ../data.duckdb}}
schema:
  - name: orders  # the only one
    properties:
      - name: id
        logicalType: integer
      - name: status
        logicalType: string
      - name: amount
        logicalType: integer
"""
LINES = """\
apiVersion: v3.2.0
kind: DataContract
id: lines
version: 1.0.0
status: active
team: {name: Logistics}
schema: [{name: lines, properties: [{name: order_id, relationships: [{to: 'c.odcs.yaml#/schema/orders/properties/id'}]}]}]
"""
MARKUP = "<img id=planted src=x onerror=alert(1)> `${x}` {{ 6 * 7 }} \"'</script>"


@pytest.fixture(scope="module")
def screen():
    with chromium(find_chromium() or pytest.skip(INSTALL_HINT)) as tab:
        yield Screen(tab)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One editor for most tests, each of which has a folder in it."""
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        database(DATA)
        write("committed/c.odcs.yaml", ORDERS.format(name="committed"))
        write("committed/lines.odcs.yaml", LINES)
        commit()
    with editing(folder, env={"PATH": os.environ["PATH"]}) as editor:
        yield folder, editor


@pytest.fixture
def editor(project, monkeypatch):
    folder, editor = project
    monkeypatch.chdir(folder)
    yield editor
    assert editor.errors() == ""


@pytest.fixture
def orders(editor, screen, request):
    """A contract of the test's own, open on the screen."""
    name = request.node.originalname
    path = Path(write(f"{name}/c.odcs.yaml", ORDERS.format(name=name)))
    screen.open(editor.address_of(path))
    screen.wait(screen.named("Lint Valid"))
    return path


def test_the_form_and_the_yaml_follow_each_other(screen, orders):
    before = orders.read_text()
    screen.click("Required of status")
    screen.fill("Name of amount", "total")
    screen.press("Control+s")  # straight after the last key
    screen.has_yaml("name: total")
    screen.shows("Saved", "[role=status]")
    wanted = before.replace("string\n", "string\n        required: true\n").replace("amount", "total")
    assert orders.read_text() == wanted

    screen.put_cursor_after("name: status")
    screen.shows("status", "h1")
    screen.type("_code 😀")
    screen.wait(f"{screen.named('Name')}.value === 'status_code 😀'")
    screen.save()
    assert orders.read_text() == wanted.replace("name: status", "name: status_code 😀")

    screen.click("Name")
    screen.press("Control+z", "Control+z", "Control+z")
    screen.wait(f"{screen.view}.state.doc.toString() === {json.dumps(before)}")
    screen.press("Control+Shift+z")
    screen.has_yaml("required: true")


def test_a_finding_stands_at_its_field_and_its_line(screen, orders):
    screen.go("Open status", "status")
    screen.fill("Min length", "many")
    screen.shows("minLength", ".field:has([aria-label='Min length']) .finding")
    screen.shows("minLength: many", ".cm-line[data-finding]")
    screen.fill("Min length", "")
    screen.wait(screen.named("Lint Valid"))
    screen.shows("Saved", "[role=status]")


def test_a_rule_is_built_from_choices_and_tested_unsaved(screen, orders):
    before = orders.read_text()
    screen.go("Open status", "status")
    screen.go("Add a rule", "Rule 1")
    screen.fill("Description", "Known states")
    screen.choose("Measure", "The number of invalid values")
    screen.click("Valid values")
    screen.type("open")
    screen.press("Enter")
    screen.type("007")  # it needs no Enter, and is a text
    screen.choose("Comparison", "must be below")
    screen.has_yaml("mustBeLessThan")
    screen.fill("Limit", "60")
    screen.choose("Unit", "percent of rows")
    screen.shows("Expects the percentage of values other than open, 007 to be below 60.")
    assert "- '007'" in screen.has_yaml("description: Known states")
    screen.press("Control+Enter")
    screen.wait(screen.named("Test Kept"))

    screen.fill("Limit", "10")
    screen.wait(screen.named("Test Out of date"))
    screen.wait("!document.querySelector('.promise.passed')")
    screen.click(script="document.querySelector('header [aria-label=Test]')")
    screen.wait(screen.named("Test Broken"))
    screen.shows("closed", ".samples")
    screen.wait("document.querySelector('.form .promise.failed')")
    assert orders.read_text() == before
    screen.save()
    assert troth.test(orders).result == "failed"


def test_a_breaking_change_names_its_version_and_whom_it_hits(screen, editor):
    screen.open(editor.address_of("committed/c.odcs.yaml"))
    screen.wait(screen.named("Change None"))
    screen.go("Open id", "id")
    screen.go("Remove", "orders")
    screen.wait(screen.named("Change Breaking"))
    screen.press("Alt+2")
    screen.shows("Tell Logistics.")
    screen.click("Set the version to 2.0.0")
    screen.wait(screen.named("Change Announced or waived"))
    screen.press("Control+z", "Control+z", "Alt+5")
    screen.shows("Saved", "[role=status]")
    screen.click(
        script="[...document.querySelectorAll('.diagram g.node')].find(each => each.textContent.includes('lines'))"
    )
    screen.shows("committed/lines.odcs.yaml", ".place")


def test_questions_stand_beside_their_columns_and_take_one_click(screen, editor, orders):
    troth.profile(orders)
    screen.open(editor.address_of(orders))
    screen.shows("Is its list of values closed?", ".list-row:has([aria-label='Name of status'])")
    screen.click("Yes: orders.status: Is its list of values closed?")
    screen.has_yaml("- value: closed")
    screen.click("No: orders.amount: Is it required?")
    screen.wait(f"!{screen.named('No: orders.amount: Is it required?')}")
    screen.press("Alt+4")
    screen.click("Yes: These 2 columns of orders: Are they required?")
    screen.has_yaml("required: true")
    screen.save()
    review = orders.with_name("REVIEW.md")
    assert [each.question for each in troth.review(review).open] == [
        "Is it the primary key?",
        "Is it never empty?",
        "What does one row stand for?",
    ]
    assert (orders.read_text().count("required"), "value: closed" in review.read_text()) == (2, False)
    assert troth.test(orders).result == "passed"


def test_invalid_yaml_loses_nothing(screen, editor, orders):
    before = orders.read_text()
    screen.put_cursor_after("status: active")
    screen.type(": mine")
    screen.shows("The form waits")
    screen.press("Control+s")
    screen.click("Cancel")
    screen.open(editor.address_of(orders))
    assert screen.has_yaml("active: mine") == before.replace("active", "active: mine")
    assert orders.read_text() == before
    screen.put_cursor_after("active: mine")
    screen.press(*["Backspace"] * len(": mine"))
    screen.wait(screen.named("Lint Valid"))
    screen.go("About", "About")


def test_a_change_on_disk_is_followed_or_else_asked_about(screen, orders):
    orders.write_text(first := orders.read_text() + "# first\n")
    screen.has_yaml("# first")
    screen.fill("Name of amount", "mine")
    screen.has_yaml("mine")
    orders.write_text(second := first + "# second\n")
    screen.press("Control+s")
    screen.shows("-# second", ".dialog")
    screen.click("Use the file")
    assert screen.has_yaml("# second") == orders.read_text() == second
    screen.wait("!document.querySelector('.q-dialog')")
    screen.press("Control+z")
    screen.has_yaml("mine")
    orders.write_text(second + "# third\n")
    screen.click("Compare")
    screen.click("Replace it with mine")
    screen.shows("Saved", "[role=status]")
    assert orders.read_text() == first.replace("amount", "mine")


def test_no_verdict_outlasts_what_it_rests_on(screen, editor):
    second = "  - {server: gone, type: duckdb, database: gone.duckdb}\n"
    parent = Path(write("resting/parent.odcs.yaml", ORDERS.format(name="parent")))
    refers = "name: id\n        relationships: [{to: 'parent.odcs.yaml#/schema/orders/properties/id'}]"
    child = ORDERS.format(name="child").replace("name: id", refers).replace("schema:", f"{second}schema:")
    screen.open(editor.address_of(write("resting/child.odcs.yaml", child)))
    screen.wait(screen.named("Server"))
    screen.press("Control+Enter")
    for server, verdict in (("dev", "Kept"), ("gone", "Out of date"), ("dev", "Kept")):
        screen.choose("Server", server)
        screen.wait(screen.named(f"Test {verdict}"))
    parent.write_text(parent.read_text().replace("name: id", "name: key"))
    screen.wait(screen.named("Test Out of date"))
    screen.wait(screen.named("Lint 1"))


def test_the_form_stays_with_its_column_when_another_comes_before_it(screen, orders):
    screen.go("Open status", "status")
    screen.click("Description")
    orders.write_text(orders.read_text().replace("      - name: id", "      - name: first\n      - name: id"))
    screen.has_yaml("first")
    screen.fill("Description", "Ours")
    screen.has_yaml("name: status\n        description: Ours")


def test_a_double_click_removes_one_thing_and_tab_changes_nothing(screen, orders):
    before = orders.read_text()
    screen.go("Open status", "status")
    x, y = screen.tab.run(
        f"(box => [box.x + 9, box.y + 9])({screen.named('Remove')}.getBoundingClientRect())"
    )
    for count in (1, 2):
        for type in ("mousePressed", "mouseReleased"):
            screen.tab.ask(
                "Input.dispatchMouseEvent",
                type=type,
                x=x,
                y=y,
                button="left",
                clickCount=count,
                timestamp=1e9 + count / 10,
            )
        screen.shows("orders", "h1")
    screen.press(*["Tab"] * 45)
    screen.save()
    assert orders.read_text() == before.replace("      - name: status\n        logicalType: string\n", "")


def test_every_section_can_be_filled_in(screen, orders):
    for section, noun, title in (
        ("Service levels", "service level", "latency"),
        ("Servers", "server", "new_server"),
        ("Team", "member", "new_member"),
        ("Roles", "role", "new_role"),
        ("Support", "channel", "new_channel"),
        ("Context", "constraint", "New constraint"),
        ("Links", "link", "https://example.com"),
        ("Custom properties", "property", "new_property"),
        ("Tables", "table", "new_table"),
    ):
        screen.go(section, section)
        screen.go(f"Add a {noun}", title)
    screen.go("Add a column", "new_column")
    screen.go("Add a relationship", "Relationship 1")
    screen.click("To")
    screen.type("orders.id")
    screen.click("orders.id")
    screen.press("Escape")
    screen.go("Price", "Price")
    screen.fill("Price amount", "9.50")
    screen.has_yaml("priceAmount: 9.50\n")
    screen.save()
    assert "to: orders.id\n" in orders.read_text()
    assert [each.message for each in troth.lint(orders).findings if each.severity == "error"] == []


def test_a_new_contract_from_a_file(screen, editor):
    write("new/people.csv", "id,joined\n1,31.01.2031\n2,28.02.2031\n")
    screen.open(editor.address)
    screen.shows("committed/lines.odcs.yaml")
    screen.press("Alt+n")
    screen.fill("Data file, database file or URL", "new/people.csv")
    screen.fill("Save as", "../people.odcs.yaml")
    screen.press("Enter")
    screen.shows("outside the project")
    screen.fill("Save as", "new/people.odcs.yaml")
    screen.press("Enter")
    screen.click("Yes: people.joined: Is its type date?")
    screen.save()
    assert "logicalType: date" in Path("new/people.odcs.yaml").read_text()
    assert troth.test("new/people.odcs.yaml").result == "passed"


def test_text_stays_text_and_nothing_comes_from_elsewhere(screen, editor):
    text = json.dumps(MARKUP.replace("${x}", "$ {x}"))
    body = (
        ORDERS.format(name="markup")
        .replace("name: status", f"name: {text}")
        .replace("  - name: orders ", f"  - name: {text} ")
    )
    path = write("markup/<b>`${x}`.odcs.yaml", f"{body}name: {text}\n{text}: 1\n")
    for address, shown in (
        (editor.address, "h2"),
        (editor.address_of(path), "[aria-label^='Test ']:not([aria-label$=run]):not([aria-label$='…'])"),
    ):
        screen.open(address)
        screen.shows(json.loads(text))
        screen.press("Control+Enter")
        screen.wait(f"document.querySelector({json.dumps(shown)})")
        assert screen.tab.run("document.querySelectorAll('#planted, .place b, .path b').length") == 0
        loaded = screen.tab.run("performance.getEntriesByType('resource').map(each => each.name)")
        assert loaded and all(each.startswith(editor.address) for each in loaded)


def test_light_and_dark(screen, orders):
    colours = "[document.body, document.querySelector('.cm-editor')].map(each => getComputedStyle(each).backgroundColor).join()"
    light = screen.tab.run(colours)
    screen.click("Light or dark")
    screen.wait(f"{colours} === 'rgb(17, 19, 21),rgb(25, 28, 31)'")
    screen.click("Light or dark")
    screen.wait(f"{colours} === {json.dumps(light)}")


def test_another_page_can_neither_read_the_editor_nor_frame_it(screen, editor):
    screen.tab.open(Path(write("other.html", f"<iframe src='{editor.address}'></iframe>")))
    socket = editor.address.replace("http", "ws") + "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    opened = f"new Promise(done => Object.assign(new WebSocket('{socket}'), {{onopen: () => done('open'), onerror: () => done('refused')}}))"
    assert screen.tab.run(opened) == "refused"
    assert screen.tab.run(f"fetch('{editor.address}').then(() => 'read', () => 'refused')") == "refused"
    shown = screen.tab.ask("Page.getFrameTree")["frameTree"].get("childFrames", [])
    assert not [each for each in shown if each["frame"]["url"] == editor.address]
    screen.tab.open(editor.address.rsplit("/", 2)[0])
    screen.shows("Open the whole address")
    screen.open(editor.address)
    assert screen.tab.run(opened) == "open"


def test_the_first_ctrl_c_names_what_is_not_saved(screen):
    path = write("c.odcs.yaml", ORDERS.format(name="c"))
    with editing() as editor:
        screen.open(editor.address_of(path))
        screen.click("Required of id")
        screen.shows("Not saved", "[role=status]")
        editor.process.send_signal(signal.SIGINT)
        assert any("Not saved: c.odcs.yaml" in line for line in iter(editor.process.stdout.readline, ""))
        screen.click("Unique of id")
        screen.has_yaml("unique: true")
        screen.save()
        editor.process.send_signal(signal.SIGINT)
        assert (editor.process.wait(30), editor.errors()) == (0, "")


@pytest.mark.shared
def test_every_page_of_the_standards_fullest_example_is_drawn_and_changes_nothing(screen):
    source = Path(os.environ.get("TROTH_SHARED", "shared"), "odcs/public-contracts")
    path = Path(shutil.copyfile(max(source.rglob("*full-example*"), key=os.path.getsize), "c.odcs.yaml"))
    with editing() as editor:
        screen.open(editor.address_of(path))
        before = screen.has_yaml("kind")
        for line in range(1, before.count("\n"), 4):
            screen.tab.run(
                f"{screen.view}.focus(); {screen.view}.dispatch({{selection: {{anchor: {screen.view}.state.doc.line({line}).to}}}})"
            )
            screen.tab.run("new Promise(done => setTimeout(done, 160))")
        screen.go("About", "About")
        screen.shows("Saved", "[role=status]")
        assert (screen.has_yaml("kind"), editor.errors()) == (before, "")
