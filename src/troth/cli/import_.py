import click


@click.group("import")
def command() -> None:
    """Draft contracts from what another system already establishes."""
