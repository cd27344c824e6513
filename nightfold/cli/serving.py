"""`mcp`, `serve` and `token`."""

import asyncio

import click

from nightfold.cli.terminal import home_option
from nightfold.storage.home import Home


@click.command()
@click.argument("user")
@home_option
def mcp(user: str, home: Home) -> None:
    """Serve one user's memory to an agent, over MCP on standard input and output."""
    from nightfold.mcp import serve_stdio
    from nightfold.memory import Memory

    asyncio.run(serve_stdio(Memory(user, home)))
