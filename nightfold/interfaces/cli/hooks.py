"""`nightfold hooks`: installs and removes Claude Code's hooks, and is what they run."""

import subprocess
import sys
from pathlib import Path

import click
import msgspec

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.agents import claude_code, claude_settings
from nightfold.interfaces.cli.terminal import home_option, say, say_json

settings_option = click.option(
    "--settings",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    default=claude_settings.user_settings_file,
    help="Claude Code's settings, such as one repo's .claude/settings.local.json.  [default: ~/.claude/settings.json]",
)


class HookInput(msgspec.Struct):
    cwd: str
    transcript_path: str | None = None


def _hook_input() -> HookInput:
    try:
        return msgspec.json.decode(sys.stdin.buffer.read(), type=HookInput)
    except msgspec.DecodeError as error:
        raise InputError(f"standard input is not what Claude Code gives a hook: {error}") from None


@click.group()
def hooks() -> None:
    """Give Claude Code memory, through its hooks."""


@hooks.command()
@click.argument("user")
@settings_option
@home_option
def install(user: str, file: Path, admin: Admin) -> None:
    """Have each session start with its project's memory, and be learned from when it ends."""
    admin.memory(user, create=True)
    claude_settings.install(file, user, admin.path)
    say(f"Installed in {file}. New sessions have memory; `nightfold hooks remove` undoes this.")


@hooks.command()
@settings_option
def remove(file: Path) -> None:
    """Take the hooks out. Other settings, and what was learned, stay."""
    say(f"Removed from {file}." if claude_settings.remove(file) else f"{file} has no hooks of nightfold's.")


# When one of these fails it exits 1, at which Claude Code shows the cause and goes on.


@hooks.command("session-start", hidden=True)
@click.argument("user")
@home_option
def session_start(user: str, admin: Admin) -> None:
    memory = admin.memory(user)
    context = claude_code.session_context(memory, _hook_input().cwd)
    output: dict[str, object] = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}
    if cause := claude_code.take_failure(memory):
        output["systemMessage"] = f"nightfold did not learn all of an earlier session: {cause}"
    say_json(output)


@hooks.command("session-end", hidden=True)
@click.argument("user")
@home_option
def session_end(user: str, admin: Admin) -> None:
    """Leaves the work to a process that outlives the session, as a long transcript takes longer than a hook may."""
    admin.memory(user)  # raises for an unknown user, while that can still be shown
    transcript = _hook_input().transcript_path
    if transcript and Path(transcript).is_file():  # a session in which nothing was said has none
        command = [*claude_settings.HOOKS_COMMAND, "learn", "--home", str(admin.path), "--", user, transcript]
        silent = subprocess.DEVNULL
        subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent, start_new_session=True)


@hooks.command(hidden=True)
@click.argument("user")
@click.argument("transcript", type=click.Path(path_type=Path))
@home_option
def learn(user: str, transcript: Path, admin: Admin) -> None:
    claude_code.learn(admin, user, transcript)
