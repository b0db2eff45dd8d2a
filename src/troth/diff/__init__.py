"""What changed between two versions of a contract, by meaning, and whether it breaks."""
