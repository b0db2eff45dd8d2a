"""How much input troth takes. Each limit lies well above real use; docs/limits.md states them."""

EDITED_SIZE = 750_000
"""The bytes of a contract in the editor, which its page sends whole."""
FILE_BYTES = 20_000_000
"""The largest size of a file that people write."""
QUERY_LOG_BYTES = 2_000_000_000
SPLIT_ROUNDS = 100
"""How many generations of rows may be rejected in turn, each because its parent was."""

DEPTH = 100
VALUES = 1_000_000
ALIASED_VALUES = 500_000
CHARACTERS = 20_000_000
"""The most characters in one file, once its aliases and variables are expanded."""
COLUMNS = 50_000
"""The most columns in one contract, nested ones included."""

PATTERN_LENGTH = 20_000
PATTERN_DEPTH = 40
SQL_LENGTH = 200_000
SQL_STEPS = 10_000
"""Nodes that the parser may build, beyond one for each character. It backtracks, at worst exponentially."""
