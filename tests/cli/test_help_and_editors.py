"""Examples in the help, shell completion, the editor's schema, `lint --watch` and the pytest recipe."""

import json
import os
import re
import shlex
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import click
import jsonschema_rs
import pytest
import yaml

from tests.support import DUCKDB_SERVER, ROOT, contract, write
from troth.cli import troth
from troth.linting import watch as lint_watch

SOUND = "schema: [{name: t, properties: [{name: c, required: true}]}]"
MISSPELT = SOUND.replace("required", "requried")
PAGE = ROOT / "docs/editing.md"


def commands(command=troth, words=("troth",)):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def accept(words):
    """Parse a command line, and run nothing."""
    command, context = troth, None
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        _, command, words = command.resolve_command(context, words)
    command.make_context(command.name, words, context)


def test_every_help_has_an_example_of_its_own_that_parses(cli):
    for words, command in commands():
        name = " ".join(words)
        assert "Example: " in cli(*words[1:], "--help").out, name
        example = " ".join(command.help.partition("Example: ")[2].split("\n\n")[0].split())
        assert name in example
        line = re.search(r"troth (.*?)(?:\)\"| [|>&] |$)", example)[1]
        accept(shlex.split(line))


def test_a_new_command_is_one_module(cli, monkeypatch):
    write("more/greet.py", "import click\ncommand = click.Command('greet', help='Say hello.')")
    package = sys.modules["troth.cli"]
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(Path("more").resolve())])
    assert cli("--help").out.split()[-3:] == ["greet", "Say", "hello."]
    assert cli("common").code == 2


def test_the_commands_are_listed_by_job_in_whole_sentences(cli):
    listed = " ".join(cli("--help").out.partition("Write contracts:")[2].split())
    assert re.search(r"Watch production: monitor [^:]+\. history [^:]+\. Share them: catalog ", listed)
    assert "..." not in listed


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("troth li", ["plain,lint", "plain,lineage"]),
        ("troth dbt s", ["plain,sync"]),
        ("troth lint --wa", ["plain,--watch"]),
        ("troth lint --output-format s", ["plain,sarif"]),
        ("troth lint con", ["file,con"]),
        ("troth lint --output ", ["file,"]),
        ("troth dbt sync --project-dir ", ["dir,"]),
        ("troth test --server ", ["plain,dev", "plain,prod", "plain,shared"]),
        ("troth test b.odcs.yaml --server ", ["plain,prod", "plain,shared"]),
        ("troth test nothing --server s", ["plain,shared"]),
    ],
)
def test_what_the_shell_is_offered(line, offered, cli, monkeypatch):
    contract(SOUND, "a.odcs.yaml", servers=[DUCKDB_SERVER, DUCKDB_SERVER | {"server": "$(id) *"}])
    contract(SOUND, "b.odcs.yaml", servers=[DUCKDB_SERVER | {"server": "prod"}])
    write("broken.odcs.yaml", "a: [")
    write("troth.toml", '[servers.shared]\ntype = "duckdb"')
    for _, command in commands():  # completion gives them other types, and other tests share them
        for parameter in command.params:
            monkeypatch.setattr(parameter, "type", parameter.type)
    asked = {"_TROTH_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert cli().out.split() == offered


@pytest.mark.slow
def test_completion_in_bash():
    contract(SOUND)
    script = """
        eval "$(troth completion bash)"
        COMP_WORDS=(troth test --server d) COMP_CWORD=3
        $(complete -p troth | grep -o '_troth[a-z_]*') troth
        echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("dev\n", "")


def test_init_names_the_schema_of_its_version_and_satisfies_it(cli):
    cli("init")
    text = Path("datacontract.yaml").read_text()
    comment, document = text.partition("\n")[0], yaml.safe_load(text)
    assert comment.endswith(f"/odcs-json-schema-{document['apiVersion']}.json")
    assert comment in PAGE.read_text(encoding="utf-8")
    jsonschema_rs.validate(
        json.loads((files("open_data_contract_standard") / "schema.json").read_bytes()), document
    )


@pytest.fixture
def watch(cli, monkeypatch):
    """Make one edit each time that the watcher rests, then press Ctrl-C. Gives each verdict."""

    def run(edits, *arguments):
        pending = list(edits)

        def rest(seconds):
            if seconds >= lint_watch._PAUSE:
                if not pending:
                    raise KeyboardInterrupt
                pending.pop(0)()

        monkeypatch.setattr(lint_watch.time, "sleep", rest)
        done = cli("lint", "--watch", *arguments)
        assert done.code == 130
        return re.findall(r"(?m)^(Valid|Invalid)", done.out), done.err

    return run


def test_watch_lints_after_each_change_and_only_then(watch):
    contract(SOUND)
    write("troth.toml", '[lint]\nno-owner = "off"')
    edits = [
        lambda: contract(MISSPELT + "\n"),
        lambda: write("notes.txt", "no input"),
        lambda: contract(SOUND + " # mended"),
        lambda: contract(MISSPELT, "new/b.odcs.yaml"),
        Path("new/b.odcs.yaml").unlink,
        lambda: write("troth.toml", "["),
        lambda: write("troth.toml", ""),
    ]
    verdicts, errors = watch(edits, "--output", "report.json")
    assert verdicts == ["Valid", "Invalid", "Valid", "Invalid", "Valid", "Valid"]
    assert errors.count("not valid TOML") == 1


def test_watch_follows_a_reference(watch):
    child = contract(
        SOUND.replace("required: true", "relationships: [{to: 'far/p.yaml#/schema/t/properties/c'}]")
    )
    edits = [lambda: contract(SOUND, "far/p.yaml"), lambda: contract("schema: [{name: t}]", "far/p.yaml")]
    assert watch(edits, child)[0] == ["Invalid", "Valid", "Invalid"]


@pytest.mark.slow
def test_the_pytest_recipe_passes_good_data_and_shows_what_broke(cli):
    write("test_contracts.py", re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1])
    for name, status in (("good", "open"), ("bad", "lost")):
        cli("init", f"contracts/{name}.odcs.yaml")
        write(f"contracts/data/{name}.csv", f"id,status,updated_at\n1,{status},2030-01-01 10:00\n")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "pytest"], env=environment, capture_output=True, text=True)
    assert "1 failed, 2 passed" in done.stdout
    assert "test_contract[bad.odcs.yaml]" in done.stdout and "FAILED bad.status" in done.stdout
