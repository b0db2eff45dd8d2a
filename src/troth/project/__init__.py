"""The repository around the contracts: troth.toml, the environment, and finding files."""
