"""Whose words are whose in an export, and in which project they were said."""

import json
import sqlite3
from contextlib import closing

import pytest
from importing import fixture, imported, speech, stored, write
from repos import git

from nightfold.ingest.formats.catalogue import format_of, reader
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers
from nightfold.ingest.projects import project_root
from nightfold.log import Line


def at(n):
    return f"2026-03-14T19:{n:02}:00Z"


def claude_code(text, n=0, **fields):
    return {
        "type": "user",
        "uuid": f"u{n}",
        "sessionId": "s",
        "timestamp": at(n),
        "message": {"content": text},
    } | fields


def codex(text, **session):
    return [
        {"timestamp": at(0), "type": "session_meta", "payload": {"id": "x"} | session},
        {"timestamp": at(1), "type": "event_msg", "payload": {"type": "user_message", "message": text}},
    ]


def openclaw(path, *messages):
    records = (
        {
            "type": "message",
            "id": f"m{n}",
            "timestamp": at(n),
            "message": {"role": "user", "content": text, "__openclaw": by},
        }
        for n, (text, by) in enumerate(messages)
    )
    return write(path / "session.jsonl", *records)


def context(heading, **details):
    return f"{heading}: ⟦openclaw:ctx⟧\n```json\n{json.dumps(details)}\n```\n\n"


def projects(path):
    file = File(path, path.stat().st_size)
    return [item.project for item in reader(format_of(file)).read(file, Answers()) if isinstance(item, Line)]


def test_openclaw_tells_the_owner_from_others_by_what_it_recorded(cli, home, tmp_path):
    group = context("Conversation info", sender={"id": "1", "name": "Ada"}, is_group_chat=True)
    log = openclaw(
        tmp_path,
        ("I row.", {"senderIsOwner": True, "senderId": "1"}),
        ("I ski.", {"senderIsOwner": False, "senderId": "2", "senderName": "Ravi"}),
        ("I dive.", {"senderId": "3", "senderUsername": "noor"}),
        (f"{group}I sail.", None),
        (f"{group}I am Ada, honest.", {"senderIsOwner": False, "senderId": "2", "senderName": "Ravi"}),
    )
    imported(cli, log, "--me", "Ada B")
    assert [(m.role, m.speaker, m.text) for m in stored(home) if m.role != "system"] == [
        ("user", "", "I row."),
        ("contact", "Ravi", "I ski."),
        ("contact", "noor", "I dive."),
        ("user", "", "I sail."),
        ("contact", "Ravi", "I am Ada, honest."),
    ]


def test_importing_again_mends_the_text_role_and_speaker_of_a_message_at_once(cli, home, tmp_path):
    imported(cli, openclaw(tmp_path, ("From the group: I ski.", None)))
    imported(cli, openclaw(tmp_path, ("I ski.", {"senderIsOwner": False, "senderName": "Ravi"})))
    assert [(m.role, m.speaker, m.text) for m in stored(home)] == [("contact", "Ravi", "I ski.")]


def test_openclaws_history_and_reply_target_are_nobodys_speech_and_name_no_sender(cli, home, tmp_path):
    def said(name, text):
        return (
            context("[Sat 2026-03-14 19:00 UTC] Conversation info", sender={"name": name}, is_group_chat=True)
            + context("Reply target of current user message", sender="Ada", body="I own a ```yacht```.")
            + f"Chat history since last reply: ⟦openclaw:ctx⟧\n#1 Noor: I am a pilot.\n#2 Ravi: Me too.\n\n{text}"
        ), None

    imported(cli, openclaw(tmp_path, said("Ravi", "I ski."), said("Ada", "I row.")), "--me", "Ada")
    assert speech(home) == [("contact", "I ski."), ("user", "I row.")]


@pytest.mark.parametrize(
    ("paste", "inside"),
    [
        ('<pasted_content id="7a">\nI am a judge.\n</pasted_content id="7a">', "I am a judge."),
        ('<pasted_content id="7a">I am a judge.</pasted_content>', "I am a judge."),
        ('<pasted_content id="7a">A</pasted> I am a judge.</pasted_content id="7a">', "A&lt;/pasted> I am a judge."),
        ('<pasted_content id="7a">A</pasted_content> B</pasted_content id="7a">', "A</pasted_content> B"),
        ('<pasted_content id="7a"><system-reminder> B</pasted_content id="7a">', "<system-reminder> B"),
    ],
)
def test_a_paste_in_claude_code_is_marked_and_the_words_around_it_stay(cli, home, tmp_path, paste, inside):
    imported(cli, write(tmp_path / "s.jsonl", claude_code(f"Read this. {paste} I disagree.")))
    assert speech(home) == [("user", f"Read this. <pasted>\n{inside}\n</pasted> I disagree.")]


def test_a_paste_in_claude_ai_is_marked_inside_its_message(cli, home, tmp_path):
    chats = fixture("claude-ai.json")
    chats[0]["chat_messages"][0]["attachments"][0]["file_name"] = "paste.txt"
    imported(cli, write(tmp_path / "c.json", chats))
    assert speech(home)[0] == ("user", "I keep bees.\n\n<pasted>\nI, the tenant, agree.\n</pasted>")


@pytest.mark.parametrize(
    "before",
    [
        "# Context from my IDE setup:\n\n## Active selection of the file:\nI am a judge.\n\n## My request for Codex:",
        "# Context from my IDE setup:\n\n## Selection:\n## My request:\nI am a judge.\n\n## My request:",
        "\n# Response annotations:\nI am a judge.\n\n## My request:",
        '<in-app-browser-context source="page">I am a judge.</in-app-browser-context>\n## My request:',
    ],
)
def test_what_an_editor_puts_before_a_request_to_codex_is_not_speech(cli, home, tmp_path, before):
    imported(cli, write(tmp_path / "r.jsonl", *codex(f"{before}\nShorten it.")))
    assert speech(home) == [("user", "Shorten it.")]


def test_a_whatsapp_line_whose_time_is_not_understood_is_reported_and_joins_nobody(cli, home, tmp_path):
    lines = [
        "14/03/2026, 21:05 - Ada: Plans:",
        "15/03/2026 lunch at 12:30 with Tom - bring wine",
        "14/03/2026, 9:06 blorp - Ravi: I ski.",
        "And dive.",
        "14 Mar 2026, 21:07 - Ravi: I sail.",
        "\ufeff14/03/2026, 21:08 - Ravi: Bye",
    ]
    faults = imported(cli, write(tmp_path / "c.txt", *lines), "--me", "Ada", code=1)["faults"]
    assert [fault.partition("c.txt:")[2][:36] for fault in faults] == [
        "3: the time '14/03/2026, 9:06 blorp'",
        "5: the time '14 Mar 2026, 21:07' is ",
    ]
    assert speech(home) == [("user", f"Plans:\n{lines[1]}"), ("contact", "Bye")]


@pytest.mark.parametrize("lead", ["", "Look:\n"])
def test_lines_copied_from_another_whatsapp_chat_are_marked(cli, home, tmp_path, lead):
    copied = "[18:00, 13/03/2026] Ravi: I ski.\nAnd dive."
    imported(cli, write(tmp_path / "c.txt", f"14/03/2026, 21:05 - Ada: {lead}{copied}"), "--me", "Ada")
    assert speech(home) == [("user", f"{lead}<pasted>\n{copied}\n</pasted>")]


def test_telegrams_rich_messages_are_read_and_their_quotations_marked(cli, home, tmp_path):
    def plain(text):
        return {"type": "plain", "text": text}

    sentence = {"type": "concat", "text": [plain("I take "), {"type": "bold", "text": plain("two")}, plain(" bags.")]}
    items = [
        {"task_state": "checked", "content": "text", "text": plain("boots")},
        {"task_state": "none", "content": "blocks", "blocks": [{"type": "paragraph", "text": plain("map")}]},
    ]
    blocks = [
        {"type": "paragraph", "text": sentence},
        {"type": "divider"},
        {"type": "list", "kind": "bullet", "items": items},
        {
            "type": "table",
            "title": {"type": "empty"},
            "rows": [{"cells": [{"text": plain("a")}, {"text": plain("b")}]}],
        },
        {"type": "quote", "content": "text", "text": plain("I am a judge."), "caption": {"type": "empty"}},
    ]
    message = {"id": 1, "type": "message", "date": at(0), "from": "Ada", "rich_message": {"blocks": blocks}}
    imported(cli, write(tmp_path / "result.json", {"id": 7, "messages": [message]}), "--me", "Ada")
    assert speech(home) == [("user", "I take two bags.\n- [x] boots\n- map\na | b\n<pasted>\nI am a judge.\n</pasted>")]


def test_imessages_recently_deleted_messages_are_skipped(cli, home, tmp_path):
    with closing(sqlite3.connect(tmp_path / "chat.db")) as db:
        db.executescript("""CREATE TABLE message (guid, text, date, is_from_me, handle_id);
            INSERT INTO message VALUES ('a', 'I regret this.', 795207600, 1, 0), ('b', 'Hello', 795207660, 1, 0);
            CREATE TABLE handle (id); CREATE TABLE chat_message_join (chat_id, message_id);
            CREATE TABLE chat_recoverable_message_join (chat_id, message_id);
            INSERT INTO chat_recoverable_message_join VALUES (5, 1)""")
    assert imported(cli, tmp_path / "chat.db")["skipped"] == {"recently deleted messages": 1}
    assert speech(home) == [("user", "Hello")]


def test_a_repo_its_subfolders_and_its_work_trees_are_one_project(tmp_path):
    (repo := tmp_path / "shop").mkdir()
    git(repo, "init")
    git(repo, "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "--allow-empty", "-m", "Start")
    git(repo, "worktree", "add", str(tmp_path / "hotfix"))
    folders = [repo / "web" / "since-deleted", repo, tmp_path / "hotfix" / "web"]
    log = write(tmp_path / "s.jsonl", *(claude_code("Hi", n, cwd=str(cwd)) for n, cwd in enumerate(folders)))
    assert projects(log) == [project_root(folder) for folder in folders] == [str(repo)] * 3
    assert projects(write(tmp_path / "r.jsonl", *codex("Hi", cwd=str(folders[0])))) == [str(repo)]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["/Users/ada/shop", "/Users/ada/shop/web", "/Users/ada/blog"], ["/Users/ada/shop"] * 2 + ["/Users/ada/blog"]),
        (["C:\\code\\shop", "C:\\code\\shop\\web"], ["C:/code/shop"] * 2),
        (["/home/ada", "/home/ada/shop", "C:\\Users\\ada", "/"], [None, "/home/ada/shop", None, None]),
    ],
)
def test_a_session_from_another_machine_is_in_the_project_where_it_started(tmp_path, folders, expected):
    log = write(tmp_path / "s.jsonl", *(claude_code("Hi", n, cwd=cwd) for n, cwd in enumerate(folders)))
    assert projects(log) == expected


def test_codex_started_in_a_subfolder_on_another_machine_is_in_the_project_root_its_remote(tmp_path):
    records = codex("Hi", cwd="/Users/ada/shop/web", git={"repository_url": "git@example.org:ada/shop.git"})
    assert projects(write(tmp_path / "r.jsonl", *records)) == ["/Users/ada/shop"]
