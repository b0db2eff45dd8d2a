"""`troth edit`: the project's contracts in a browser, on NiceGUI. It adds no meaning to the commands' own.

Start at `edit`, which starts the `server` behind its `guard`. A `desk` holds each open `document`, and
`checks` asks lint, breaking and test about its unsaved text. `page` lays out a contract: its `form`, which
follows the standard's `shapes`, beside its YAML and the `panel`.
"""
