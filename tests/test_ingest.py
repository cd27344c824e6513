import json
import os
import subprocess
import sys
import zipfile

import pytest
from importing import FIXTURES, fixture, imported, native, speech, stored, texts, write

from nightfold.ingest import importer as ingest
from nightfold.ingest.formats import documents, files
from nightfold.ingest.intake import Intake


def test_a_bad_line_is_named_and_the_good_lines_of_every_user_are_kept(cli, home, tmp_path):
    bad = "{oops", native(role="boss"), native(time=None), native(user=None), "[1]"
    log = write(tmp_path / "log.jsonl", native(), *bad, native("Hei", user=42))
    errors = cli("import", log, code=1).stderr.splitlines()
    for number, (error, cause) in enumerate(zip(errors, ["JSON", "role", "time", "--user", "object"], strict=True), 2):
        assert error.startswith(f"{log}:{number}: ") and cause in error
    assert (texts(home), texts(home, "42")) == (["I love pasta."], ["Hei"])


def test_the_report_counts_everything(cli):
    report = imported(cli, FIXTURES / "native.jsonl")
    assert [report[key] for key in ("messages", "new", "conversations", "users")] == [3, 3, 2, 1]
    assert "3 messages in 2 conversations, 2026-03-14 to 2026-04-02" in cli("import", FIXTURES / "native.csv").output


@pytest.mark.parametrize(
    "time",
    [1773514800, 1773514800000, "1773514800.0", 1773514800 * 10**9, "2026-03-14 19:00", "2026-03-14 20:00:00 +0100",
     "2026-03-14 19:00:00 UTC", "14/03/2026 19:00", "3/14/26 7:00 PM", "Sat Mar 14 2026 21:00:00 GMT+0200 (EET)"],
)  # fmt: skip
def test_timestamps_are_read_as_people_write_them(cli, home, tmp_path, time):
    imported(cli, write(tmp_path / "log.jsonl", native(time=time)))
    assert stored(home)[0].time.timestamp() == 1773514800


@pytest.mark.parametrize("time", ["19:00", "March 14", "March 2026", "2026-03-14 19:00 CST", 46095.79, "2026-02-30", 0])
def test_a_time_that_would_have_to_be_guessed_is_refused(cli, tmp_path, time):
    assert ":1: time" in imported(cli, write(tmp_path / "log.jsonl", native(time=time)), code=1)["faults"][0]


def test_a_later_row_settles_the_date_order_or_it_is_asked_for(cli, home, tmp_path):
    rows = "time,role,text", "01/02/2026 10:00,user,a", "01/13/2026 10:00,user,b"
    assert "01/02/2026" in imported(cli, write(tmp_path / "a.csv", *rows[:2]), code=1)["faults"][0]
    assert imported(cli, write(tmp_path / "b.csv", *rows))["first"] == "2026-01-02"


def test_keys_and_roles_may_be_in_any_case_and_ids_may_be_numbers(cli, home, tmp_path):
    imported(cli, write(tmp_path / "log", {"Time": "2026-03-14", "ROLE": " User", "Text": "Hi", "ID": 7.0, "x": 1}))
    assert [(m.id, m.role, m.text) for m in stored(home)] == [("7", "user", "Hi")]


def test_a_spreadsheet_may_have_a_title_semicolons_and_empty_rows(cli, home, tmp_path):
    rows = (
        "My chats;;;",
        "",
        'Date;Time;"Role";Text;',
        ";;;",
        '14.03.2026;19:00;User;"a; b"',
        "14.03.2026;19:01;user;c;d",
    )
    assert ":6: more cells" in imported(cli, write(tmp_path / "t.csv", *rows), code=1)["faults"][0]
    assert [(m.time.hour, m.text) for m in stored(home)] == [(19, "a; b")]


def test_a_quote_that_never_closes_is_reported(cli, tmp_path):
    rows = "time,role,text", '2026-03-14,user,"a', "2026-03-14,user,b"
    assert ":2: a quotation mark" in imported(cli, write(tmp_path / "t.csv", *rows), code=1)["faults"][0]


def test_a_last_line_is_picked_up_once_it_is_whole(cli, home, tmp_path):
    log, whole = tmp_path / "log.jsonl", f"{json.dumps(native())}\n{json.dumps(native('Blåbær'), ensure_ascii=False)}"
    log.write_bytes(whole.encode()[:-4])
    assert imported(cli, log)["skipped"] == {"last lines that are not whole yet": 1}
    log.write_bytes(whole.encode())
    imported(cli, log)
    assert texts(home) == ["I love pasta.", "Blåbær"]


def test_half_an_emoji_loses_no_message(cli, home, tmp_path):
    imported(cli, write(tmp_path / "a.jsonl", native("a \ud83d", id="1")))
    imported(cli, write(tmp_path / "b.json", [native("b 🎉\ud83d", id="2")]))
    assert texts(home) == ["a", "b 🎉"]


def test_a_document_reads_the_same_wherever_its_chunks_end(cli, home, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 7)
    imported(cli, FIXTURES / "chatgpt.json")
    imported(cli, FIXTURES / "telegram.json", "--me", "Ada Berg")
    assert len(speech(home)) == 7


def test_a_download_that_was_cut_short_keeps_its_whole_conversations(cli, home, tmp_path):
    log = write(tmp_path / "c.json", json.dumps(fixture("chatgpt.json"))[:-40])
    log.write_text(log.read_text().rstrip())
    assert "ends too early" in imported(cli, log, code=1)["faults"][0]
    assert len(speech(home)) == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Dear diary", "not recognised"),
        (json.dumps([native()] * 9, indent=1).encode()[:-4] + b",\n}, {}, {}]", "not valid JSON"),
        (b"time,role,text\n", "no messages"),
        (b'[{"mapping": {}, "current_node": null}]', "no messages"),
        (b'{"type": "session_meta", "payload": {}}\n', "no messages"),
        (json.dumps(native()).encode("utf-16"), "UTF-8"),
        ("time,role,text\n2026-03-14,user,blå\n".encode("latin-1"), "UTF-8"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"SQLite format 3\0" + b"x" * 2000, "cannot be read"),
        (json.dumps(native("x" * 2_000_001)).encode(), "at most 2000000"),
        (json.dumps(native()).encode() + b'\n{"a": ' + b"[" * 100_000 + b"\n", "nested too deeply"),
        (b"[" + json.dumps(native()).encode() + b"," + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_an_error_that_names_the_cause(cli, tmp_path, content, cause):
    (tmp_path / "log").write_bytes(content)
    options = ["--format", "native"] if cause.startswith(("at most", "nested")) else []
    assert cause in imported(cli, tmp_path / "log", *options, code=1)["faults"][0]


def test_a_json_file_that_is_not_json_says_where(cli, tmp_path):
    log = write(tmp_path / "c.json", "```json", json.dumps(fixture("chatgpt.json"), indent=1), "```")
    assert "line 1: not valid JSON" in imported(cli, log, code=1)["faults"][0]


def test_an_empty_file_is_no_error(cli, tmp_path):
    assert imported(cli, write(tmp_path / "log"))["skipped"] == {"empty files": 1}


def test_a_new_variant_in_a_folder_is_not_hidden_by_the_files_that_work(cli, tmp_path):
    write(tmp_path / "in" / "old.jsonl", *fixture("codex.jsonl"))
    write(tmp_path / "in" / "new.jsonl", {"type": "event_msg", "payload": {"type": "utterance", "text": "Hi"}})
    assert "new.jsonl: no messages" in imported(cli, tmp_path / "in", code=1)["faults"][0]


def test_format_picks_among_the_files_of_a_folder(cli):
    assert imported(cli, FIXTURES, "--format", "codex")["formats"] == ["codex"]


def test_a_pipe_is_refused_rather_than_half_read(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "pipe" in imported(cli, tmp_path / "pipe", code=1)["faults"][0].partition(": ")[2]


def test_a_zip_that_expands_too_far_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_RECORD", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.jsonl", " " * 1_000_000)
    assert "unpacks to 1,000,000 bytes" in imported(cli, tmp_path / "a.zip", code=1)["faults"][0]


@pytest.mark.parametrize("shape", [lambda record: record, lambda record: [record]])
def test_a_record_past_the_limit_is_refused(cli, tmp_path, monkeypatch, shape):
    monkeypatch.setattr(documents, "LONGEST_RECORD", 1000)
    assert "longer than 1,000" in imported(cli, write(tmp_path / "a", shape(native("x" * 2000))), code=1)["faults"][0]


def test_interleaved_users_are_held_within_bounds_and_stored_in_few_transactions(cli, home, tmp_path, monkeypatch):
    flushed, flush = [], Intake.flush
    monkeypatch.setattr(ingest, "MAX_HELD_BYTES", 30_000)
    monkeypatch.setattr(Intake, "flush", lambda self: (flushed.append(len(self.held)), flush(self))[1])
    imported(cli, write(tmp_path / "log", *(native("ok", user=f"u{n % 10}") for n in range(1000))))
    assert all(len(texts(home, f"u{n}")) == 100 for n in range(10))
    assert 10 < len(flushed) <= 40 and max(flushed) < 30_000 / 3


def test_importing_loads_no_heavy_library():
    code = (
        "import sys; from nightfold.interfaces.cli import main; main(['import', sys.argv[1]], standalone_mode=False);"
        "assert not {'dagster', 'onnxruntime', 'git', 'numpy', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, FIXTURES / "native.csv"], check=True, capture_output=True)
