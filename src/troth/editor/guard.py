"""The editor's guard: no request passes unless it has the token, and is from the editor's own page.

The token is the first step of every path. A cookie would also go to every other server on this machine.
"""

import secrets
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

LOOPBACK = "127.0.0.1"


class Guard:
    """An ASGI application around another."""

    def __init__(self, app: App, port: int, token: str) -> None:
        self.app, self._token = app, token
        self._hosts = {f"{name}:{port}" for name in (LOOPBACK, "localhost")}
        self._ticket: str | None = secrets.token_urlsafe(24)
        self.address = f"http://{LOOPBACK}:{port}/{token}/"
        self.address_for_once = f"http://{LOOPBACK}:{port}/{self._ticket}"
        """What a browser is started with, as other users can read a command line. It leads there once."""

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = [(name, value.decode("latin-1")) for name, value in scope["headers"]]
        hosts, origins = ([value for name, value in headers if name == key] for key in (b"host", b"origin"))
        first = scope["path"].removeprefix("/").partition("/")[0]
        # A page elsewhere can make a name of its own lead here, and can open a socket to any address.
        if len(hosts) != 1 or hosts[0] not in self._hosts or set(origins) - {f"http://{hosts[0]}"}:
            return await _answer(scope, send, 403, "The editor answers only its own pages.")
        if self._ticket and _is(first, self._ticket):
            self._ticket = None
            return await _answer(scope, send, 303, "", location=f"/{self._token}/")
        if not _is(first, self._token):
            return await _answer(scope, send, 403, "Open the whole address that `troth edit` printed.")

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_protection(hosts[0])]
            await send(message)

        return await self.app(scope, receive, with_headers)


def _is(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _protection(host: str) -> list[tuple[bytes, bytes]]:
    """The page loads nothing from elsewhere, is framed nowhere, and tells nobody its address."""
    policy = (
        "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; "  # Vue compiles its templates in the page
        f"connect-src 'self' ws://{host}; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
    )
    return [
        (b"content-security-policy", policy.encode()),
        (b"referrer-policy", b"no-referrer"),
        (b"x-content-type-options", b"nosniff"),
    ]


async def _answer(scope: Message, send: Send, status: int, text: str, **headers: str) -> None:
    if scope["type"] == "websocket":
        return await send({"type": "websocket.close"})
    named = {"content-type": "text/plain; charset=utf-8", **headers}
    encoded = [(name.encode(), value.encode()) for name, value in named.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    return await send({"type": "http.response.body", "body": text.encode()})
