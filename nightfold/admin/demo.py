"""A home of its own, filled with the bundled fortnight."""

import shutil
import tomllib
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from nightfold.admin import users
from nightfold.errors import InputError
from nightfold.ingest import inbox
from nightfold.language.vocabulary import bundled
from nightfold.log import Line
from nightfold.storage.home import Home

_MARK = "demo"  # this file says that the home may be replaced


def _lines(story: dict[str, Any], monday: date) -> Iterator[Line]:
    for n, (user, day, start, channel, messages) in enumerate(story["conversations"], 1):
        began = datetime.combine(monday + timedelta(day - 1), time.fromisoformat(start))
        for minute, (who, text) in enumerate(messages):
            cast = {"role": who} if who.islower() else {"role": "contact", "speaker": who}
            place = {"user": user, "channel": channel, "conversation": f"c{n}", "id": f"m{minute + 1}"}
            yield Line.model_validate({"time": began + timedelta(minutes=minute), "text": text, **cast, **place})


def prepare(path: Path) -> Home:
    """Imports the fortnight through the inbox, and leaves it pending."""
    path, story = path.expanduser(), tomllib.loads(bundled("demo.toml"))
    if (path / _MARK).is_file():
        if {user.id for user in Home(path).users()} - story["users"].keys():
            raise InputError(
                f"{path} now holds other users too, so it is not replaced; name another folder with --home"
            )
        shutil.rmtree(path)
    elif path.exists() and any(path.iterdir()):
        raise InputError(f"{path} is not empty, and the demo needs a home of its own; name a new folder with --home")
    home = Home(path)
    home.create()
    (path / _MARK).touch()
    for user, settings in story["users"].items():
        users.configure(home, user, **settings)
    today = datetime.now(UTC).date()
    lines = _lines(story, today - timedelta(14 + today.weekday()))
    log = "".join(f"{line.model_dump_json(exclude_defaults=True)}\n" for line in lines)
    (home.inbox / "fortnight.jsonl").write_text(log, encoding="utf-8")
    inbox.import_inbox(home)
    return home
