"""Checking live data: from compiled checks and a server to a `Run`.

Start at `loop`, which gives each contract and server to a `runner`. That holds the checks against the
catalog (`binding`) and leaves the rest to `measuring`, which plans queries (`rounds`), sends them
(`execution`) and judges the answers (`verdicts`). `finishing` then applies waivers and hides secrets.

With a history (`past`), `increments` reads only the rows that `growth` finds to be new, and `untimed` can
tell when a table with no time column last changed.
"""
