"""Results as text, for people and for programs. Nothing here prints."""
