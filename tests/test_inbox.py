import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from importing import FIXTURES, native, texts, write

from nightfold.admin.users import configure
from nightfold.errors import UnknownUserError
from nightfold.forget.whole_user import forget_all
from nightfold.ingest.inbox import InboxSummary, failures, import_inbox, waiting


def drop(home, name, folder="ada"):
    (home.inbox / folder).mkdir(parents=True, exist_ok=True)
    copy = shutil.copytree if (FIXTURES / name).is_dir() else shutil.copy
    copy(FIXTURES / name, home.inbox / folder / name)
    return home.inbox / folder / name


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_dropped_file_waits_until_it_is_imported_and_again_when_it_changes(home):
    assert waiting(home) == []
    log = write(home.inbox / "bo" / "log.jsonl", native(user=None))
    write(home.inbox / "export.zip.crdownload", "half")
    before = waiting(home)
    assert import_inbox(home) == InboxSummary(files=1, messages=1)
    assert (len(before), waiting(home), import_inbox(home)) == (1, [], InboxSummary())
    write(log, native("Written anew, and longer.", user=None))
    assert waiting(home) not in ([], before)
    import_inbox(home)
    assert len(texts(home, "bo")) == 2


def test_a_failed_file_rests_until_the_settings_change(home):
    chat = drop(home, "whatsapp.txt")
    summary = import_inbox(home)
    assert summary.failed == 1 and not any(word in str(summary) for word in ("Maya", "whatsapp", "Ada"))
    [(path, cause)] = failures(home)
    assert path == chat and "Maya" in cause
    assert not any(b"Maya" in f.read_bytes() for f in home.path.rglob("*") if f.is_file() and "inbox" not in f.parts)
    assert waiting(home) == []
    configure(home, "ada", me=["Ada Berg"])
    assert len(waiting(home)) == 1
    assert (import_inbox(home).messages, failures(home)) == (6, [])


def test_the_command_shows_standing_failures_and_retries_them_with_answers(cli, home):
    drop(home, "slack")
    import_inbox(home)
    assert "--me" in cli("import", code=1).stderr
    assert "3 new" in cli("import", "--me", "ada").output
    assert "Nothing new" in cli("import").output


def test_a_growing_log_is_taken_up_where_it_was_left(home):
    log, line = write(home.inbox / "log.jsonl", native("one"), "{oops"), json.dumps(native("two"))
    append(log, line[:20])
    assert import_inbox(home).messages == 1
    append(log, line[20:] + "\n")
    assert import_inbox(home).messages == 1
    assert failures(home)[0][1].startswith("line 2: not valid JSON")


def test_an_erased_user_does_not_come_back_from_old_files_or_from_a_log_that_grows(home):
    shared = write(home.inbox / "all.jsonl", native(), native(user="bo"))
    write(home.inbox / "ada" / "flawed.jsonl", native("Old."), "{oops")
    drop(home, "workspace")
    configure(home, "ada", name="Ada")
    import_inbox(home)
    forget_all(home.user("ada"))
    assert waiting(home) == []
    append(shared, json.dumps(native("More.", user="bo")) + "\n")
    assert import_inbox(home).messages == 1
    with pytest.raises(UnknownUserError):
        home.user("ada")
    configure(home, "ada", name="Another Ada")
    assert waiting(home) == []


@pytest.mark.parametrize("folder", ["", "ada"])
def test_a_renamed_log_brings_back_only_what_was_said_after_an_erasure(home, folder):
    log = write(home.inbox / folder / "app.jsonl", native("Old."))
    import_inbox(home)
    forget_all(home.user("ada"))
    log = log.rename(log.with_name("app.1.jsonl"))
    assert (import_inbox(home), home.keys()) == (InboxSummary(files=1), [])
    write(log, native("Old."), native("New.", time=datetime.now(UTC).isoformat()))
    import_inbox(home)
    assert texts(home) == ["New."]


def test_prune_deletes_only_files_that_are_wholly_stored(cli, home, tmp_path):
    whole, flawed = drop(home, "chatgpt.json"), write(home.inbox / "flawed.jsonl", native(), "{oops")
    append(growing := write(home.inbox / "growing.jsonl", native()), '{"user": "a')
    original = write(tmp_path / "elsewhere" / "log.jsonl", native())
    (home.inbox / "ada" / "linked").symlink_to(original.parent)
    assert json.loads(cli("import", "--prune", "--json", code=1).stdout)["pruned"] == [str(whole)]
    assert [path.exists() for path in (whole, flawed, growing, original)] == [False, True, True, True]
    assert waiting(home) == []
    cli("import", original, "--prune", code=2)


def test_a_damaged_store_stops_nobody_else_and_its_file_goes_on_waiting(home):
    (home.user("ada", create=True).path / "store.sqlite").write_text("damaged" * 100)
    write(home.inbox / "ada" / "log.jsonl", native())
    write(home.inbox / "bo" / "log.jsonl", native(user="bo"))
    summary = import_inbox(home)
    assert (summary.messages, summary.failed, len(waiting(home))) == (1, 1, 1)


def test_imports_at_the_same_time_take_each_file_once(home):
    for n in range(5):
        write(home.inbox / f"{n}.jsonl", native(user=f"u{n}"))
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(import_inbox, [home] * 3))
    assert sum(summary.files for summary in summaries) == sum(summary.messages for summary in summaries) == 5
