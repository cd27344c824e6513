import bz2
import gzip
import json
import lzma
import shutil
import sqlite3
from contextlib import closing

import pytest
from importing import FIXTURES, fixture, imported, speech, stored, texts, write

from nightfold.ingest.formats.files import zstd

ANSWERS = "--me", "ada berg", "--day", "2026-03-14"
NATIVE = [
    ("user", "I moved to Tromsø, and paid 1,200 for the van."),
    ("assistant", 'Noted: "Tromsø".\nAnything else?'),
    ("contact", "See you at the café"),
]
SPEECH = {
    "native.jsonl": NATIVE,
    "native.csv": NATIVE,
    "openai-chat.jsonl": [
        ("user", "I walked 5 km."),
        ("assistant", "Well done."),
        ("user", "Will it rain?"),
        ("user", "I walked 7 km."),
    ],
    "chatgpt.json": [
        ("user", "I live in Oslo."),
        ("assistant", "Oslo is lovely."),
        ("user", "I cycle to work."),
        ("assistant", "Good."),
    ],
    "claude-ai.json": [("user", "I keep bees."), ("assistant", "How many hives?"), ("user", "Three.")],
    "claude-code.jsonl": [
        ("user", "I prefer <b>tabs</b>."),
        ("assistant", "Switching."),
        ("user", "Also, never push."),
    ],
    "codex.jsonl": [("user", "I use pnpm."), *[("assistant", "Go on?"), ("user", "yes")] * 2],
    "openclaw.jsonl": [
        ("user", "I love pasta."),
        ("assistant", "Noted."),
        ("assistant", "Your flight is late."),
        ("contact", "I am vegan."),
    ],
    "whatsapp.txt": [
        ("user", "To pack:\nboots\n\nand a map"),
        ("contact", "ok"),
        ("contact", "ok"),
        ("user", "Café at 8"),
    ],
    "telegram.json": [("user", "I read Dune again."), ("contact", "Nice"), ("contact", "I am engaged!")],
    "slack": [("contact", "@Ada Berg see the Q&A (https://example.org/a) in #random"), ("user", "Read it.")],
    "workspace": [
        ("user", "Likes green tea, without sugar."),
        ("user", "Travel: aisle seats"),
        ("user", "Maya: Birthday is 3 May."),
        ("assistant", "08:30 Checked the mail."),
        ("assistant", "Research (2:15 pm): Compared three tents."),
    ],
}


def times(home):
    return [message.time.isoformat()[:16] for message in stored(home)]


@pytest.mark.parametrize("name", SPEECH)
def test_only_what_people_said_is_speech_and_a_second_import_adds_nothing(cli, home, name):
    first = imported(cli, FIXTURES / name, *ANSWERS)
    assert first["formats"] == ["csv" if name == "native.csv" else name.partition(".")[0]]
    assert speech(home) == SPEECH[name]
    again = imported(cli, FIXTURES / name, *ANSWERS)
    assert (again["new"], again["edited"], again["duplicates"]) == (0, 0, first["messages"])


@pytest.mark.parametrize("name", SPEECH)
def test_an_export_is_the_same_saved_on_windows_and_zipped_a_folder_deeper(cli, home, tmp_path, name):
    source = FIXTURES / name
    for file in [source] if source.is_file() else filter(lambda path: path.is_file(), source.rglob("*")):
        copy = tmp_path / "in" / "export" / file.relative_to(FIXTURES)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(file.read_text(encoding="utf-8") + "\n\n", encoding="utf-8-sig", newline="\r\n")
    imported(cli, shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in"), *ANSWERS)
    assert speech(home) == SPEECH[name]


@pytest.mark.parametrize("name", [name for name in SPEECH if name.endswith((".json", ".jsonl"))])
def test_spacing_and_the_order_of_keys_do_not_matter(cli, home, tmp_path, name):
    records = [fixture(name)] if name.endswith(".json") else fixture(name)
    imported(cli, write(tmp_path / "log", *(json.dumps(record, sort_keys=True) for record in records)), *ANSWERS)
    assert speech(home) == SPEECH[name]


def test_injected_text_and_tool_output_are_kept_under_their_own_roles(cli, home):
    imported(cli, FIXTURES / "claude-code.jsonl")
    roles = {message.text: message.role for message in stored(home)}
    assert roles["I am a README."] == "tool"
    assert roles["<system-reminder>Use spaces.</system-reminder>"] == roles["Find the tests."] == "system"


def test_long_tool_output_is_cut_between_words(cli, home, tmp_path):
    chat = {"messages": [{"role": "tool", "content": "abcdefg " * 500_000}]}
    imported(cli, write(tmp_path / "2026-03-14.jsonl", chat))
    assert texts(home) == ["abcdefg " * 499 + "…"]


def test_chatgpt_reports_what_it_leaves_out(cli):
    assert imported(cli, FIXTURES / "chatgpt.json")["skipped"] == {
        "messages on abandoned branches": 1,
        "thoughts and tool calls": 2,
        "conversations marked as not to be remembered": 1,
    }


def test_chatgpt_split_files_and_a_lone_object_without_a_current_node_are_read(cli, home, tmp_path):
    chat = fixture("chatgpt.json")[0] | {"current_node": None}
    write(tmp_path / "in" / "conversations-000.json", json.dumps(chat, indent=2))
    write(tmp_path / "in" / "conversations-001.json", fixture("chatgpt.json")[1:])
    write(tmp_path / "in" / "user.json", {"id": "u", "email": "ada@example.org"})
    imported(cli, tmp_path / "in")
    assert speech(home) == SPEECH["chatgpt.json"]


def test_one_broken_conversation_does_not_lose_the_rest(cli, home, tmp_path):
    report = imported(cli, write(tmp_path / "c.json", [{"mapping": 7}, None, *fixture("chatgpt.json")]), code=1)
    assert report["failed"] == 2
    assert speech(home) == SPEECH["chatgpt.json"]


def test_a_loop_of_parents_ends(cli, home, tmp_path):
    chat = fixture("chatgpt.json")[0]
    chat["mapping"]["root"]["parent"] = "a2"
    imported(cli, write(tmp_path / "c.json", [chat]))
    assert speech(home) == SPEECH["chatgpt.json"]


def test_claude_ai_zips_are_found_beside_their_manifest_and_inside_another_zip(cli, home, tmp_path):
    write(tmp_path / "a" / "conversations.json", fixture("claude-ai.json"))
    manifest = write(tmp_path / "b" / "manifest-1.json", {"data_files": [{"filename": "conversations-000.zip"}]})
    shutil.make_archive(tmp_path / "b" / "conversations-000", "zip", tmp_path / "a")
    assert "download the zips" in imported(cli, manifest, code=1)["faults"][0]
    imported(cli, shutil.make_archive(tmp_path / "all", "zip", tmp_path / "b"))
    assert speech(home) == SPEECH["claude-ai.json"]


def test_claude_ai_without_links_is_one_branch(cli, home, tmp_path):
    chats = fixture("claude-ai.json")
    for message in chats[0]["chat_messages"]:
        del message["parent_message_uuid"]
    imported(cli, write(tmp_path / "c.json", {"conversations": chats}))
    assert len(speech(home)) == 4


def test_undated_chats_need_a_day(cli, home):
    assert "--day" in imported(cli, FIXTURES / "openai-chat.jsonl", code=1)["faults"][0]
    imported(cli, FIXTURES / "openai-chat.jsonl", "--day", "2025-01-02", "--timezone", "Pacific/Pago_Pago")
    assert set(times(home)) == {"2025-01-02T00:00"}


def test_a_resumed_session_adds_only_what_is_new(cli, home, tmp_path):
    imported(cli, FIXTURES / "claude-code.jsonl")
    records = [record | {"sessionId": "s2"} for record in fixture("claude-code.jsonl")]
    records.append(records[1] | {"uuid": "new", "message": {"content": "Back again."}})
    assert imported(cli, write(tmp_path / "s2.jsonl", *records))["new"] == 1


@pytest.mark.parametrize("name", ["claude-code.jsonl", "openclaw.jsonl"])
def test_a_message_is_known_by_its_role_in_any_case_whatever_its_record_is_called(cli, home, tmp_path, name):
    records = fixture(name)
    records[1] |= {"type": "utterance", "message": records[1]["message"] | {"role": "User"}}
    imported(cli, write(tmp_path / name, *records))
    assert speech(home) == SPEECH[name]


def test_codex_without_events_is_read_from_its_items(cli, home, tmp_path):
    records = [r for r in fixture("codex.jsonl") if r["type"] != "event_msg" and "new kind" not in str(r)]
    imported(cli, write(tmp_path / "r.jsonl", *records))
    assert speech(home) == SPEECH["codex.jsonl"]


def test_codex_read_after_every_line_ends_with_the_same_speech(cli, home, tmp_path):
    records = [record for record in fixture("codex.jsonl") if "new kind" not in str(record)]
    for n in range(2, len(records) + 1):
        imported(cli, write(tmp_path / "r.jsonl", *records[:n]))
    assert speech(home) == SPEECH["codex.jsonl"]


def test_in_a_codex_subagent_the_user_is_another_agent(cli, home, tmp_path):
    records = fixture("codex.jsonl")
    records[0]["payload"]["source"] = {"subagent": "review"}
    imported(cli, write(tmp_path / "r.jsonl", *records))
    assert {role for role, _ in speech(home)} == {"assistant"}


def test_openclaw_in_sqlite_and_in_a_reset_file_is_one_session(cli, home, tmp_path):
    records = fixture("openclaw.jsonl")
    with closing(sqlite3.connect(tmp_path / "agent.sqlite")) as db, db:
        db.execute("CREATE TABLE transcript_events (session_id, seq, event_json, created_at)")
        rows = [(n, json.dumps(record)) for n, record in enumerate(records)]
        db.executemany("INSERT INTO transcript_events VALUES ('o1', ?, ?, 0)", rows)
    imported(cli, tmp_path / "agent.sqlite")
    assert speech(home) == SPEECH["openclaw.jsonl"]
    assert imported(cli, write(tmp_path / "o1.jsonl.reset.2026-03-15", *records))["new"] == 0


@pytest.mark.parametrize(
    "start",
    [
        "3/14/26, 9:05\u202fPM - ",
        "14/03/2026, 09:05 p.\xa0m. - ",
        "\u200e[14.03.26, 21:05:00] ",
        "[2026-03-14 21:05:00] ",
        "14.3.2026 klo 21.05 - ",
        "2026/3/14 下午9:05 - ",
        "14/03/2026 à 21:05 - ",
        "14.03.26, 9:05 abends - ",
        "2026/3/14 晚上9:05 - ",
        "14/03/2026, 9:05 at night - ",
        "14/03/2026 9:05 da noite - ",
        "14/3/26, 9:05 de la noche - ",
        "14/3/26, रात 9:05 - ",
        "14/03/26 9.05 malam - ",
        "2026. 3. 14. 오후 9:05 - ",
        "14.03.26 г., 21:05 ч. - ",
        "2026-03-14 21 h 05 - ",
        "[\u200f14\u200f/3\u200f/2026، 9:05:00 م] ",
        "١٤\u200f/٣\u200f/٢٠٢٦ ٢١:٠٥ - ",
        "14/3/69 21:05 น. - ",
        "[14/3/2569 BE, 21:05:00] ",
        "[9:05 PM, 3/14/2026] ",
        "21:05 14/03/2026 - ",
    ],
)
def test_whatsapp_follows_the_phones_locale(cli, home, tmp_path, start):
    imported(cli, write(tmp_path / "chat.txt", f"{start}Ada: Hello"), "--me", "Ada")
    assert (times(home), speech(home)) == (["2026-03-14T21:05"], [("user", "Hello")])


def test_whatsapp_asks_for_the_owner_and_the_date_order(cli, home, tmp_path):
    chat = write(
        tmp_path / "chat.txt", "01/02/26, 12:05 AM - Ada: Hi", "01/02/26, 12:06 AM - \u202a+47 912 34\u202c: Hei"
    )
    assert "'Ada', '+47 912 34'. Pass --me" in imported(cli, chat, code=1)["faults"][0]
    assert "'Adda' said nothing" in imported(cli, chat, "--me", "Adda", code=1)["faults"][0]
    assert "--date-order" in imported(cli, chat, "--me", "Ada", code=1)["faults"][0]
    assert not home.keys()
    imported(cli, chat, "--me", "+4791234", "--date-order", "mdy")
    assert (times(home)[0], speech(home)) == ("2026-01-02T00:05", [("contact", "Hi"), ("user", "Hei")])


def test_whatsapp_notices_from_an_iphone_are_not_speech(cli, home, tmp_path):
    lines = "Trip: \u200eMaya added you", "Maya: \u200eimage omitted", "Maya: Look \u200e<attached: 1.jpg>"
    chat = write(tmp_path / "WhatsApp Chat - Trip" / "_chat.txt", *(f"[14/03/2026, 21:05:00] {line}" for line in lines))
    imported(cli, chat, "--me", "nobody")
    assert speech(home) == [("contact", "Look")]
    assert stored(home)[0].conversation == "Trip"


def test_a_later_whatsapp_export_under_another_name_adds_only_what_is_new(cli, home, tmp_path):
    lines = (FIXTURES / "whatsapp.txt").read_text(encoding="utf-8").splitlines()
    imported(cli, write(tmp_path / "first.txt", *lines[:7]), *ANSWERS)
    imported(cli, write(tmp_path / "second.txt", *lines[6:]), *ANSWERS)
    assert speech(home) == SPEECH["whatsapp.txt"]


def test_importing_again_with_the_right_owner_mends_the_roles(cli, home):
    imported(cli, FIXTURES / "whatsapp.txt", "--me", "Maya")
    imported(cli, FIXTURES / "whatsapp.txt", *ANSWERS)
    assert speech(home) == SPEECH["whatsapp.txt"]


def test_a_telegram_account_export_names_its_owner(cli, home, tmp_path):
    account = {"personal_information": {"user_id": 1}, "chats": {"about": "", "list": [fixture("telegram.json")]}}
    imported(cli, write(tmp_path / "result.json", account), "--timezone", "Europe/Oslo")
    assert speech(home) == SPEECH["telegram.json"]
    assert times(home) == ["2026-03-14T20:00", "2026-03-14T20:01", "2026-03-14T20:02"]


def test_a_document_whose_first_line_opens_its_messages_is_not_taken_for_json_lines(cli, home, tmp_path):
    messages = ",\n".join(map(json.dumps, fixture("telegram.json")["messages"]))
    imported(cli, write(tmp_path / "result.json", '{"id": 7, "messages": [', messages, "]}"), *ANSWERS)
    assert speech(home) == SPEECH["telegram.json"]


def test_an_older_telegram_export_does_not_undo_an_edit(cli, home, tmp_path):
    chat = fixture("telegram.json")
    chat["messages"][1] |= {"text": "I read Emma again.", "edited_unixtime": "1773600000"}
    imported(cli, write(tmp_path / "newer.json", chat), *ANSWERS)
    imported(cli, FIXTURES / "telegram.json", *ANSWERS)
    assert texts(home)[0] == "I read Emma again."


def test_a_slack_thread_is_one_conversation_and_a_bot_is_a_tool(cli, home):
    imported(cli, FIXTURES / "slack", "--me", "U1")
    question, bot, answer = stored(home)
    assert question.conversation == answer.conversation != bot.conversation
    assert (bot.role, question.speaker) == ("tool", "Maya")


def test_a_slack_message_without_a_time_is_reported(cli, home, tmp_path):
    day = [{"type": "message", "user": "U1", "text": "When?"}, *fixture("slack/general/2026-03-15.json")]
    assert "'ts' is missing" in imported(cli, write(tmp_path / "d.json", day), "--me", "U1", code=1)["faults"][0]
    assert texts(home) == ["Read it."]


def archived(text):
    body = text.encode()
    return (
        b"\x04\x0bstreamtyped\x81\xe8\x03\x84\x01@\x84\x84\x84\x12NSAttributedString\x00\x84\x84\x08NSObject\x00\x85"
        b"\x92\x84\x84\x84\x08NSString\x01\x94\x84\x01+\x81" + len(body).to_bytes(2, "little") + body + b"\x86\x86"
    )


def test_imessage_reads_archived_bodies_both_clocks_and_the_wal_without_changing_them(cli, home, tmp_path):
    long, path = "Blåbær " * 100 + "end", tmp_path / "chat.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("""PRAGMA journal_mode = WAL;
            CREATE TABLE message (guid, text, attributedBody, date, is_from_me, handle_id, associated_message_type);
            CREATE TABLE handle (id); INSERT INTO handle VALUES ('+4791234');
            CREATE TABLE chat_message_join (chat_id, message_id);
            INSERT INTO chat_message_join VALUES (5, 1), (5, 2)""")
        rows = [
            ("a", "\ufffcHello", None, 795207600, 0, 1, 0),
            ("b", None, archived(long), 795207660 * 10**9, 1, 1, 0),
            ("c", "Loved “Hello”", None, 795207700, 1, 1, 2000),
            ("d", None, b"damaged", 795207700, 1, 1, 0),
        ]
        db.executemany("INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        before = path.read_bytes(), (tmp_path / "chat.db-wal").read_bytes()
        assert imported(cli, path, code=1)["faults"] == [f"{path}:4: attributedBody cannot be read"]
        assert before == (path.read_bytes(), (tmp_path / "chat.db-wal").read_bytes())
    assert speech(home) == [("contact", "Hello"), ("user", long)]
    assert times(home) == ["2026-03-14T19:00", "2026-03-14T19:01"]
    assert [(m.conversation, m.speaker) for m in stored(home)] == [("5", "+4791234"), ("5", "")]


def test_lasting_facts_take_the_day_of_the_latest_daily_log_and_are_not_repeated_later(cli, home, tmp_path):
    workspace = shutil.copytree(FIXTURES / "workspace", tmp_path / "w")
    imported(cli, workspace)
    assert times(home) == ["2026-03-14T00:00"] * 3 + ["2026-03-14T08:30", "2026-03-14T14:15"]
    assert stored(home)[0].channel == "memory"
    write(workspace / "memory" / "2026-03-20.md", "- Booked the hut.")
    assert imported(cli, workspace)["new"] == 1


def test_lasting_facts_alone_need_a_day(cli, tmp_path):
    assert "--day" in imported(cli, write(tmp_path / "MEMORY.md", "- Likes tea."), code=1)["faults"][0]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("mark", ["repo", "export"])
def test_what_nightfold_wrote_is_never_read_back_in(cli, home, tmp_path, mark, zipped):
    write(tmp_path / "w" / "MEMORY.md", "- Likes tea.", "<!-- nightfold export -->" * (mark == "export"))
    if mark == "repo":
        write(tmp_path / "w" / ".nightfold" / "settings.json", {})
    path = shutil.make_archive(tmp_path / "w", "zip", tmp_path / "w") if zipped else tmp_path / "w"
    assert "never reads its own" in imported(cli, path, *ANSWERS, code=1)["faults"][0]
    assert not home.keys()


@pytest.mark.parametrize(("module", "suffix"), [(zstd, "zst"), (gzip, "gz"), (lzma, "xz"), (bz2, "bz2")])
@pytest.mark.parametrize("name", ["codex.jsonl", "chatgpt.json", "whatsapp.txt"])
def test_a_compressed_log_is_the_same_log(cli, home, tmp_path, name, module, suffix):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / f"{name}.{suffix}").write_bytes(module.compress((FIXTURES / name).read_bytes()))
    imported(cli, tmp_path / "in", *ANSWERS)
    assert speech(home) == SPEECH[name]
    assert imported(cli, FIXTURES / name, *ANSWERS)["new"] == 0


def test_bzip2_is_read_at_any_level(cli, home, tmp_path):
    (log := tmp_path / "codex.jsonl.bz2").write_bytes(bz2.compress((FIXTURES / "codex.jsonl").read_bytes(), 1))
    imported(cli, log, *ANSWERS)
    assert speech(home) == SPEECH["codex.jsonl"]


@pytest.mark.parametrize(("copies", "kept", "cause"), [(1, -9, "cannot be read"), (40_000, None, "300 times its size")])
def test_a_compressed_log_that_is_cut_short_or_too_large_is_named(cli, home, tmp_path, copies, kept, cause):
    write(tmp_path / "in" / "b.jsonl", *fixture("claude-code.jsonl"))
    (tmp_path / "in" / "a.jsonl.zst").write_bytes(
        zstd.compress((FIXTURES / "codex.jsonl").read_bytes() * copies)[:kept]
    )
    (fault,) = imported(cli, tmp_path / "in", code=1)["faults"]
    assert "a.jsonl.zst" in fault and cause in fault
    assert speech(home) == SPEECH["claude-code.jsonl"]


def test_openclaws_compressed_rows_are_read_and_a_damaged_one_is_named(cli, home, tmp_path):
    packed = [zstd.compress(json.dumps(record).encode()) for record in fixture("openclaw.jsonl")]
    with closing(sqlite3.connect(tmp_path / "agent.sqlite")) as db, db:
        db.execute("CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd)")
        db.executemany(
            "INSERT INTO transcript_events VALUES ('o1', ?, NULL, 0, ?)", enumerate([packed[1][:-5], *packed])
        )
    (fault,) = imported(cli, tmp_path / "agent.sqlite", code=1)["faults"]
    assert "agent.sqlite:1: a compressed record is damaged" in fault
    assert speech(home) == SPEECH["openclaw.jsonl"]


@pytest.mark.parametrize("name", ["MEMORY.md", "memory/2026-03-15.md", "log.jsonl", "chat.txt"])
def test_a_log_in_a_folder_that_is_not_utf8_is_named(cli, home, tmp_path, name):
    write(tmp_path / "w" / "memory" / "2026-03-14.md", "- Booked the hut.")
    (tmp_path / "w" / "photo.jpg").write_bytes(bytes(100))
    (tmp_path / "w" / name).write_text("- Likes tea.", encoding="utf-16")
    assert imported(cli, tmp_path / "w", code=1)["faults"] == [
        f"{tmp_path / 'w' / name}: it is not UTF-8; save it as UTF-8"
    ]
    assert texts(home) == ["Booked the hut."]


LONG = "word " * 120_000


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(
    "record",
    [
        {"text": LONG, "role": "user", "time": "2026-03-14T19:00:00Z"},
        {"messages": [{"content": LONG, "role": "user"}]},
        {"message": {"content": LONG}, "type": "user", "timestamp": "2026-03-14T19:00:00Z"},
    ],
    ids=["native", "openai-chat", "claude-code"],
)
def test_a_log_whose_first_record_is_long_is_recognised(cli, home, tmp_path, record, as_array):
    imported(cli, write(tmp_path / "in" / "log", [record] if as_array else record).parent, *ANSWERS)
    assert texts(home) == [LONG.strip()]


@pytest.mark.parametrize(
    ("dated", "undated", "named"),
    [
        (
            fixture("chatgpt.json")[0],
            {"id": "c9", "mapping": {"m": {"message": {"author": {"role": "user"}, "content": {"parts": ["I hum."]}}}}},
            "conversation c9",
        ),
        (
            fixture("claude-ai.json")[0],
            {"uuid": "c9", "chat_messages": [{"sender": "human", "text": "I hum."}]},
            "conversation c9",
        ),
        (
            {"time": "2026-03-14T19:00:00Z", "messages": [{"role": "user", "content": "I whistle."}]},
            {"messages": [{"role": "user", "content": "I hum."}]},
            "log:1: this conversation",
        ),
    ],
)
def test_an_undated_conversation_is_named_and_the_next_is_read(cli, home, tmp_path, dated, undated, named):
    log = write(tmp_path / "log", undated, dated)
    (fault,) = imported(cli, log, code=1)["faults"]
    assert named in fault and "--day" in fault
    assert speech(home) and "I hum." not in texts(home)
    assert imported(cli, log, "--day", "2026-03-01")["new"] == 1


@pytest.mark.parametrize("start", ["۱۴۰۴/۱۲/۲۳،\u200f ۲۱:۰۵ - ", "[25/9/1447 AH, 21:05:00] ", "115/3/14 21:05 - "])
def test_whatsapp_in_a_calendar_that_is_not_read_is_refused_once(cli, home, tmp_path, start):
    (fault,) = imported(cli, write(tmp_path / "c.txt", *[f"{start}Ada: Hello"] * 3), "--me", "Ada", code=1)["faults"]
    assert "Gregorian" in fault
    assert not home.keys()


@pytest.mark.parametrize(
    ("clock", "hour"),
    [
        ("1:05 vorm.", 1),
        ("11:05 nachm.", 23),
        ("凌晨12:05", 0),
        ("凌晨1:05", 1),
        ("中午12:05", 12),
        ("11:05 nachts", 23),
    ],
)
def test_whatsapps_parts_of_the_day_settle_the_hours_around_noon_and_midnight(cli, home, tmp_path, clock, hour):
    imported(cli, write(tmp_path / "c.txt", f"2026/3/14 {clock} - Ada: Hello"), "--me", "Ada")
    assert times(home) == [f"2026-03-14T{hour:02}:05"]


def test_a_log_without_messages_says_what_was_skipped(cli, tmp_path):
    table = write(tmp_path / "log.csv", "time,role,text", "2026-03-14T19:00:00Z,user,")
    assert imported(cli, table, code=1)["faults"][0].endswith("(skipped messages without text: 1)")
