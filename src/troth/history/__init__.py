"""The record of past runs: one SQLite file, which every later release must open."""
