"""What each promise means. No I/O and no SQL: every back end renders these checks."""
