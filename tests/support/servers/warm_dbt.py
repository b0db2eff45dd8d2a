"""An environment's dbt 1, started once and forked for each command.

Most of a small dbt command goes on imports, JSON schemas and reading dbt's own macros, which a fork inherits.
Run as a script, this is the server. `running` gives a folder whose `dbt` hands its command to it.
"""

import gc
import json
import os
import signal
import socket
import sys
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

CLIENT = """\
#!{python} -IS
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([sys.argv, dict(os.environ), os.getcwd()]).encode() + b"\\n")
    code = server.makefile().read()  # until the fork has ended, and let go of its database
sys.exit(int(code or 70))
"""
# One of each thing that tests have dbt parse. Without the static parser, a parse starts no thread.
SAMPLE = {
    "dbt_project.yml": "{name: warm, profile: warm}",
    "profiles.yml": "warm: {outputs: {duckdb: {type: duckdb},"
    " postgres: {type: postgres, host: localhost, port: 1, user: u, password: '', dbname: d, schema: s}}}",
    "seeds/s.csv": "id\n1\n",
    "models/m.sql": "select * from {{ source('raw', 't') }}",
    "tests/t.sql": "select * from {{ ref('m') }}",
    "models/m.yml": "{sources: [{name: raw, tables: [{name: t}]}], seeds: [{name: s}],"
    " models: [{name: m, columns: [{name: id, data_tests: [unique]}]}]}",
}


@contextmanager
def running(prefix, environment):
    from tests.support.servers.loopback import serving

    with tempfile.TemporaryDirectory(prefix="troth-dbt-") as name:
        folder, programs = Path(name), Path(name, "bin")
        client = CLIENT.format(python=sys.executable, address=str(folder / "socket"))
        for path, text in (SAMPLE | {"bin/dbt": client}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        (programs / "dbt").chmod(0o755)
        (folder / "lib").symlink_to(prefix / "lib")  # where troth reads the release's number
        with serving([prefix / "bin" / "python", "-P", __file__], folder, "Listening", environment):
            yield programs


def _serve():
    gc.set_threshold(100_000)  # dbt makes millions of objects, and hardly any garbage
    import dbt.task.build
    import dbt.task.docs.generate  # noqa: F401
    import duckdb
    from dbt.cli.main import dbtRunner
    from dbt_common.tests import enable_test_caching

    enable_test_caching()
    for target in (each for each in ("duckdb", "postgres") if find_spec(f"dbt.adapters.{each}")):
        done = dbtRunner().invoke(
            ["parse", "--target", target, "--no-static-parser", "--no-partial-parse", "--quiet"]
        )
        assert done.success, done.exception
    duckdb.default_connection().close()  # DuckDB 1 opens it, with its threads, as it is imported
    assert len(list(Path("/proc/self/task").iterdir())) == 1, (
        "A fork would wait for ever on the other threads."
    )
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no fork has to be waited for
    with socket.create_server("socket", family=socket.AF_UNIX) as listener:
        print("Listening", flush=True)
        while True:
            client = listener.accept()[0]
            if not os.fork():
                return client
            client.close()


def _become_dbt(client):
    from dbt.cli.main import cli

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for ours, theirs in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(theirs, ours)
    with client.makefile() as request:
        sys.argv, environment, folder = json.loads(request.readline())
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    try:
        cli()
    except SystemExit as end:
        os.write(client.detach(), str(end.code or 0).encode())


if __name__ == "__main__":
    _become_dbt(_serve())
