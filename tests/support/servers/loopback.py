"""What throwaway servers share: a port, a certificate, and a process that ends with the tests."""

import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

HOST = "127.0.0.1"
INSTALLED = Path.home() / ".cache" / "troth-tests"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def certificate(folder):
    """A self-signed certificate for this address, and its key."""
    public, private = folder / "certificate.pem", folder / "key.pem"
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -addext subjectAltName=IP:{HOST}"
    subprocess.run([*request.split(), "-out", public, "-keyout", private], check=True, capture_output=True)
    return public, private


@contextmanager
def serving(command, folder, ready, environment=None):
    """Run a server until the block ends. It has started once its output holds the text `ready`."""
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        deadline = time.monotonic() + 600
        while ready not in log.read_text(errors="replace"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()
