"""`troth catalog`: a static site that shows each contract, what enforces it, its history and its lineage.

Start with `build`. It gathers an entry (`model`) for each contract from `enforcement`, `lineage` and the
history. `pages` fills the templates with them, and with their `notices`, `charts`, `layout` and `search`
words. Every message passes through `paths` on its way to a page.
"""
