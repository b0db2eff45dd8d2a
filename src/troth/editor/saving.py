"""A page's dealings with its file: saving it, and noticing when someone else has."""

from collections.abc import Callable
from contextlib import suppress

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.textfile import decode
from troth.editor.desk import Desk
from troth.editor.document import ChangedOnDisk, Document
from troth.editor.widgets import box, button, choose, markup, reporting, text


class Saving:
    """It stands above the form as a banner, which is empty unless the file has changed."""

    def __init__(self, desk: Desk, document: Document, saved: Callable[[], None]) -> None:
        self._desk, self._document, self._saved = desk, document, saved
        self._on_disk: bytes | None = None
        self._banner = box()

    @property
    def is_saved(self) -> bool:
        return self._document.is_saved and self._on_disk is None

    async def save(self) -> None:
        if isinstance(fault := self._document.now.tree, TrothError) and not self._document.is_saved:
            content = markup(
                "note", text=f"{fault.message} No command can read the file until that is mended."
            )
            if not await choose("Save YAML that cannot be read?", content, save="Save anyway"):
                return
        with reporting(self._banner):
            try:
                self._write(None)
            except ChangedOnDisk:
                await self._settle()

    def watch(self) -> None:
        """A file that has changed is simply taken, unless that would lose an edit."""
        with suppress(TrothError):  # then saving says why
            found = self._document.changed_on_disk()
            if found and self._document.is_saved:
                self._document.take(found)
                found = None
            if found != self._on_disk:
                self._on_disk = found
                self._show()

    def _write(self, replacing: bytes | None) -> None:
        self._desk.save(self._document, replacing)
        self.watch()
        self._saved()

    async def _settle(self) -> None:
        document = self._document
        with reporting(self._banner):
            if (found := document.changed_on_disk()) is None:
                return
            diff = Change(document.path, decode(found, document.path, lossy=True), document.now.text).diff
            content = markup("conflict", lines=diff.splitlines()[2:], is_gone=not found)
            choices = {**({"take": "Use the file"} if found else {}), "replace": "Replace it with mine"}
            chosen = await choose("The file has changed on disk", content, **choices)
            if chosen == "replace":
                self._write(found)
            elif chosen == "take":
                document.take(found)
                self.watch()

    def _show(self) -> None:
        self._banner.clear()
        if self._on_disk is None:
            return
        with self._banner, box("banner warning").props("role=alert"):
            if self._on_disk:
                text("The file has changed on disk, and you have changes of your own.")
            else:
                text("The file was deleted or emptied on disk.")
            button("Compare" if self._on_disk else "Restore", self._settle, "small")
