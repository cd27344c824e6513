"""What nightfold's hooks do in a Claude Code session: give it memory at its start, and learn from it at its end."""

import os
from contextlib import suppress
from pathlib import Path

from nightfold import Admin, Memory
from nightfold.api.failures import cause_of
from nightfold.errors import InputError

MOST_CHARACTERS = 10_000  # of a longer context, Claude Code shows the model only the start
CHARACTERS_A_TOKEN = 3


def session_context(memory: Memory, folder: str) -> str:
    """`folder` is where the session is now, which after a compaction may be below where it started."""
    project = Admin.project_root(folder, started_in=os.environ.get("CLAUDE_PROJECT_DIR"))
    budget = MOST_CHARACTERS // CHARACTERS_A_TOKEN
    while True:
        block = memory.context(budget=budget, project=project)
        if (length := len(block.encode("utf-16-le")) // 2) <= MOST_CHARACTERS:  # as JavaScript counts
            return block
        budget = int(0.95 * budget * MOST_CHARACTERS / length)


def learn(admin: Admin, user: str, transcript: Path) -> None:
    """Imports and consolidates. Nobody is watching by now, so a failure is kept for the next session to show."""
    memory = admin.memory(user)  # raises for a user who was erased, and whom the import would bring back
    try:
        reports = admin.import_logs(transcript, user=user, format="claude-code")
        memory.consolidate()
        if faults := [fault for report in reports for fault in report.faults]:
            raise InputError(faults[0])
    except Exception as error:
        _failure_file(memory).write_text(cause_of(error, admin.path) or type(error).__name__, encoding="utf-8")


def take_failure(memory: Memory) -> str | None:
    """Why an earlier session was not wholly learned. It is told once."""
    with suppress(FileNotFoundError):
        cause = _failure_file(memory).read_text(encoding="utf-8")
        _failure_file(memory).unlink()
        return cause
    return None


def _failure_file(memory: Memory) -> Path:
    return memory.user.path / "hook-failure.txt"
