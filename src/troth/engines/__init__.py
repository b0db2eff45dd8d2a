"""The drivers. Each is imported only when a server needs it."""
