"""Puts nightfold's hooks into Claude Code's settings, and takes them out. All else in the file stays."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nightfold.errors import InputError

# By its full path, as Claude Code's PATH may lack it. With -P, no module in the session's repo is ever imported.
HOOKS_COMMAND = [sys.executable, "-P", "-m", "nightfold", "hooks"]
COMMAND_OF_EVENT = {"SessionStart": "session-start", "SessionEnd": "session-end"}
TIMEOUT_SECONDS = 10  # without one, all hooks at a session's end share 1.5

Settings = dict[str, Any]


def user_settings_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"


def install(file: Path, user: str, home: Path) -> None:
    """Replaces those that were installed before."""
    settings = _read(file)
    _drop_own(settings)
    for event, name in COMMAND_OF_EVENT.items():
        command = shlex.join([*HOOKS_COMMAND, name, "--home", str(home.absolute()), "--", user])
        hook = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
        settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})
    _write(file, settings)


def remove(file: Path) -> bool:
    """Tells whether there were any."""
    if found := _drop_own(settings := _read(file)):
        _write(file, settings)
    return found


def _drop_own(settings: Settings) -> bool:
    """With the groups and events that held nothing else."""
    events, found = settings.get("hooks", {}), False
    for event, name in COMMAND_OF_EVENT.items():
        mark = f" {shlex.join([*HOOKS_COMMAND[1:], name])} "  # whichever Python installed it
        for group in list(events.get(event, ())):
            others = [hook for hook in group["hooks"] if mark not in str(hook.get("command"))]
            if others == group["hooks"]:
                continue
            found, group["hooks"] = True, others
            if not others:
                events[event].remove(group)
            if not events[event]:
                del events[event]
    if found and not events:
        del settings["hooks"]
    return found


def _read(file: Path) -> Settings:
    try:
        settings: Settings = json.loads(file.read_bytes().strip() or b"{}") if file.exists() else {}
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON, and was left as it is: {error}") from None
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not (isinstance(events, dict) and all(_are_groups(events.get(event, [])) for event in COMMAND_OF_EVENT)):
        raise InputError(f"{file} does not have the form of Claude Code's settings, and was left as it is")
    return settings


def _are_groups(groups: Any) -> bool:
    def are_objects(given: Any) -> bool:
        return isinstance(given, list) and all(isinstance(item, dict) for item in given)

    return are_objects(groups) and all(are_objects(group.get("hooks")) for group in groups)


def _write(file: Path, settings: Settings) -> None:
    """Whole or not at all. The file keeps its mode, and a link to it stays a link."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
