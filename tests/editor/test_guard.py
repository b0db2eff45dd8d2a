"""Who can reach a running editor."""

import os
import signal
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import contract, write
from tests.support.editor import editing

pytestmark = pytest.mark.slow
SOCKET = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def get(address, **headers):
    url = urlsplit(address)
    connection = HTTPConnection(url.hostname, url.port, timeout=30)
    connection.request("GET", address.removeprefix(f"http://{url.netloc}"), headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


def test_only_the_token_and_the_editors_own_names_pass():
    contract("schema: [{name: t}]")
    with editing() as editor:
        home, url = editor.address, urlsplit(editor.address)
        root = f"http://{url.netloc}/"
        for path, extra, passing in (
            ("", {}, 200),
            ("contract?path=c.odcs.yaml", {}, 200),
            (SOCKET, UPGRADE, 101),
        ):
            assert get(home + path, **extra).status == passing
            assert get(home + path, **extra, Origin=root[:-1]).status == passing
            assert get(home + path, **extra, Host=f"localhost:{url.port}").status == passing
            for start in (root, f"{root}wrong/", f"{home[:-2]}/", f"{root}%C3%A9/"):
                assert get(start + path, **extra).status == 403
            for host in ("other.example", f"other.example:{url.port}", "127.0.0.1:1"):
                assert get(home + path, **extra, Host=host).status == 403
            for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"https://{url.netloc}"):
                assert get(home + path, **extra, Origin=origin).status == 403
        page = get(home)
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        assert (page.headers["referrer-policy"], page.headers["set-cookie"]) == ("no-referrer", None)
        assert url.hostname == "127.0.0.1"
        with socket.create_server(("127.0.0.2", url.port)):  # which one on every address would have taken
            pass
        editor.process.send_signal(signal.SIGINT)
        assert (editor.process.wait(30), editor.errors()) == (0, "")
    assert os.listdir() == ["c.odcs.yaml"]  # noqa: PTH208


def test_the_browser_is_started_with_an_address_that_works_once():
    browser = Path(
        write(
            "browser",
            f"#!{sys.executable}\nimport os, sys\nopen('new', 'w').write(sys.argv[1])\nos.rename('new', 'opened')\n",
        )
    )
    browser.chmod(0o755)
    with editing(".", "--port", "0", env=os.environ | {"BROWSER": str(browser.resolve())}) as editor:
        while not Path("opened").exists():
            assert editor.process.poll() is None
            time.sleep(0.05)
        opened, token = Path("opened").read_text(), urlsplit(editor.address).path
        assert token.strip("/") not in opened
        assert (get(opened).headers["location"], get(opened).status) == (token, 403)


def test_a_port_that_is_taken_and_a_missing_extra_are_errors(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("edit", "--no-open", "--port", taken.getsockname()[1])
    assert (done.code, "Cannot listen on port" in done.err) == (2, True)
    monkeypatch.setattr("troth.editor.edit.find_spec", lambda name: None)
    assert "troth[edit]" in cli("edit").err
