"""`mcp`, `serve` and `token`."""

import asyncio
import signal
import socket
from contextlib import suppress

import click

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import home_option, json_option, say, say_json, say_table


@click.command()
@click.argument("user")
@click.option("--all-tools", is_flag=True, help="List every tool, and not only the short list.")
@click.option("--project", metavar="NAME", help="Keep every call to this project: a name, or a repo's absolute path.")
@home_option
def mcp(user: str, all_tools: bool, project: str | None, admin: Admin) -> None:
    """Serve one user's memory to an agent, over MCP on standard input and output."""
    from nightfold.interfaces.mcp import serve_stdio, server

    asyncio.run(serve_stdio(server(admin.memory(user), all_tools=all_tools, project=project)))


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, put it behind a proxy with TLS.")
@click.option("--port", default=8377, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one.")
@home_option
def serve(host: str, port: int, admin: Admin) -> None:
    """Serve the HTTP API, MCP and the memory browser. It prints a link that signs the operator in."""
    from nightfold.interfaces.web import app

    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}; try another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an acknowledgement
    name = "127.0.0.1" if host == "0.0.0.0" else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}"
    label = f"serve {socket.gethostname()} {address}"

    def withdraw() -> None:
        for token in admin.tokens.of(None):
            if token.label == label:
                admin.tokens.revoke(token.id)

    withdraw()  # that of a server which was killed
    secret, _ = admin.tokens.issue(None, label)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, suppress(KeyboardInterrupt):
        try:
            say(f"Open {address}/?token={secret}", bold=True)
            say(f"That token lasts until Ctrl-C. For the API, at {address}/v1, `nightfold token create` makes others.")
            if address != admin.settings.browser_url:
                say(f"Dagster links to {admin.settings.browser_url}; the setting browser_url changes that.")
            app.serve(admin, listener)
        finally:
            withdraw()


@click.group("token")
def token_commands() -> None:
    """Make, list and revoke tokens for `serve`."""


@token_commands.command()
@click.argument("user", required=False)
@click.option("--operator", is_flag=True, help="A token that opens all users, and the operator's routes.")
@click.option("--label", default="", help="What it is for.")
@home_option
@json_option
def create(user: str | None, operator: bool, label: str, admin: Admin, as_json: bool) -> None:
    """Make a token that opens one user's memory. It is shown only now."""
    if operator == (user is not None):
        raise click.UsageError("name a user, or pass --operator")
    secret, token = admin.tokens.issue(user, label)
    say_json({"id": token.id, "token": secret}) if as_json else say(secret)


@token_commands.command("list")
@click.argument("user", required=False)
@home_option
@json_option
def list_tokens(user: str | None, admin: Admin, as_json: bool) -> None:
    """List one user's tokens, or everybody's."""
    owners = [None, *admin.users()] if user is None else [user]
    rows = [{"user": owner, **vars(token)} for owner in owners for token in admin.tokens.of(owner)]
    if as_json:
        return say_json(rows)
    return say_table(["id", "user", "created", "label"], [[r["id"], r["user"], r["created"], r["label"]] for r in rows])


@token_commands.command()
@click.argument("token_id", metavar="ID")
@home_option
def revoke(token_id: str, admin: Admin) -> None:
    """Revoke a token. A running server refuses it from the next request."""
    admin.tokens.revoke(token_id)
    say("Revoked.")
