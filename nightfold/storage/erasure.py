"""The writes with which words are erased. Call those on a store inside one of its transactions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from nightfold.model import FORGOTTEN, Message, Resolution
from nightfold.storage.answers import decode_resolution
from nightfold.storage.database import AMONG, as_json
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.store import Store


def latest_moment(store: Store) -> datetime:
    """Now, in the user's zone. A log's clock may be ahead, but one misdated message must not move this far."""
    now = datetime.now(UTC)
    return max(store.now(), datetime.fromtimestamp(store.last_active_before(now + timedelta(hours=14)), store.zone()))


def mark_erased(user: User, until: datetime) -> None:
    """The mark lies beside the old logs that it keeps out, under the user's opaque key."""
    _erasure_mark(user).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(_erasure_mark(user), until.isoformat().encode())


def erased_until(user: User) -> datetime | None:
    with suppress(FileNotFoundError):
        return datetime.fromisoformat(_erasure_mark(user).read_text())
    return None


def _erasure_mark(user: User) -> Path:
    return user.home.inbox / ".erased" / user.key


def seal_messages(store: Store, messages: Iterable[Message]) -> None:
    """Stores them as they now read. No import may change them again."""
    store.db.executemany(
        """UPDATE messages SET text = ?, conversation = ?, id = ?, speaker = ?, channel = ?, project = ?, sealed = 1,
        former = '' WHERE key = ?""",
        [(m.text, m.conversation, m.id, m.speaker, m.channel, m.project, m.key) for m in messages],
    )


def rewrite_resolutions(store: Store, rewrite: Callable[[Resolution], Resolution]) -> None:
    for edition, name, body in store.rows("SELECT edition, id, body FROM resolutions"):
        if (left := rewrite(stored := decode_resolution(body))) != stored:
            store.rows("UPDATE resolutions SET body = ? WHERE id = ? AND edition = ?", as_json(left), name, edition)


def rewrite_file_names(store: Store, rewrite: Callable[[str], str]) -> None:
    """A file of which only forgotten conversations are left loses its name."""
    used = set(store.column("SELECT DISTINCT file FROM messages WHERE conversation != ?", FORGOTTEN))
    for number, name in store.file_names().items():
        store.rows("UPDATE files SET name = ? WHERE id = ?", rewrite(name) if number in used else FORGOTTEN, number)


def unread_in_draft(store: Store, days: Iterable[date]) -> None:
    store.rows(f"UPDATE messages SET draft = 0 WHERE day {AMONG}", as_json(list(days)))
