"""What the tests of importing share. The files in data/formats are model-written."""

import json
from pathlib import Path

FIXTURES = Path(__file__).parent / "data" / "formats"


def native(text="I love pasta.", **fields):
    return {"user": "ada", "time": "2026-03-14T19:00:00Z", "role": "user", "text": text} | fields


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records), encoding="utf-8")
    return path


def fixture(name):
    text = (FIXTURES / name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else [json.loads(line) for line in text.splitlines()]


def stored(home, user="ada"):
    with home.user(user).store() as store:
        return store.messages()


def texts(home, user="ada"):
    return [message.text for message in stored(home, user)]


def speech(home):
    return [(m.role, m.text) for m in stored(home) if m.role not in ("system", "tool")]


def imported(cli, path, *options, code=0):
    return json.loads(cli("import", path, "--user", "ada", "--json", *options, code=code).stdout)["imports"][0]
