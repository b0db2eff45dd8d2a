"""One module for each engine's SQL."""
