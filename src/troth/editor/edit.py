"""`troth edit`: the function."""

from collections.abc import Callable
from importlib.util import find_spec

from troth.base.errors import TrothError
from troth.editor.desk import Desk
from troth.project.workspace import StrPath


def edit(
    *paths: StrPath,
    port: int = 0,
    open_browser: bool = True,
    config_file: StrPath | None = None,
    say: Callable[[str], None] = print,
) -> None:
    """Serve the editor on this machine until Ctrl-C. The arguments are those of `troth edit`.

    `say` is told the address, and what a Ctrl-C would lose. A process can serve one editor.
    """
    if not find_spec("nicegui"):
        raise TrothError("The editor is not installed.", "Install it with: pip install 'troth[edit]'")
    desk = Desk(paths, config_file)
    from troth.editor.server import serve

    serve(desk, port, open_browser, say)
