"""Logs in tables, Parquet, buckets and standard input. Tests marked `servers` use real PostgreSQL and MinIO."""

import gzip
import json
import shutil
import signal
import urllib.request
import zipfile
from datetime import UTC, datetime

import duckdb
import fsspec
import pytest
import sqlalchemy as sa
from importing import FIXTURES, native, stored, texts, write
from repos import places_holding
from servers import eventually, free_port, postgres, running

from nightfold import Memory

MAPPING = [f"--column={pair}" for pair in ("user=customer", "time=sent", "role=author", "text=Body Text")]
TIMES = {
    "timestamp": (sa.DateTime(timezone=True), lambda time: time),
    "text": (sa.Text(), datetime.isoformat),
    "seconds": (sa.Float(53), datetime.timestamp),
    "milliseconds": (sa.BigInteger(), lambda time: int(time.timestamp() * 1000)),
}


class Chat:
    """An application's table, with names of its own."""

    def __init__(self, url, kind="timestamp"):
        self.url, self.engine = url, sa.create_engine(url.replace("postgresql:", "postgresql+psycopg2:"))
        column, self.stamp = TIMES[kind]
        self.table = sa.Table(
            "Chat",
            sa.MetaData(),
            sa.Column("id", sa.Integer, primary_key=True),
            *(sa.Column(name, sa.Text) for name in ("customer", "author", "Body Text", "message")),
            sa.Column("sent", column),
            sa.Column("edited", sa.Text),
        )
        self.table.drop(self.engine, checkfirst=True)
        self.table.create(self.engine)

    def execute(self, statement):
        with self.engine.begin() as connection:
            connection.execute(statement)

    def add(self, when, text, customer="ada", author="user"):
        sent = when and self.stamp(datetime.fromisoformat(f"2026-03-{when}").replace(tzinfo=UTC))
        row = {"customer": customer, "author": author, "sent": sent, "Body Text": text, "message": "a decoy"}
        self.execute(self.table.insert().values(row))


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/app.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def read(cli):
    def report(*arguments, **options):
        return json.loads(cli("import", *arguments, "--json", **options).stdout)["imports"][0]

    return report


@pytest.mark.parametrize("kind", TIMES)
def test_each_import_of_a_table_fetches_only_what_is_new_late_rows_included(url, kind, read, home):
    chat, table = Chat(url, kind), (url, "--table", "Chat", *MAPPING)
    for when, text in (("01 09:00", "one"), ("02 09:00", "two"), ("02 09:00", "three"), ("03 09:00", "four")):
        chat.add(when, text)
    chat.add("03 10:00", "mine", customer="bo")
    assert (read(*table)["new"], read(*table)["messages"]) == (5, 0)
    chat.add("03 23:59", "five")
    chat.add("04 00:00", "six")
    assert read(*table)["messages"] == 2
    chat.add("02 08:00", "late")
    report = read(*table)
    assert (report["messages"], report["new"]) == (3, 1)  # that day alone
    assert (texts(home), texts(home, "bo")) == (["one", "late", "two", "three", "four", "five", "six"], ["mine"])
    assert stored(home)[0].time == datetime(2026, 3, 1, 9, tzinfo=UTC)
    assert read(*table, "--again")["duplicates"] == 8


@pytest.mark.parametrize("kind", TIMES)
def test_a_range_of_days_leaves_the_others_for_later(url, kind, read, home):
    chat, table = Chat(url, kind), (url, "--table", "Chat", *MAPPING)
    for when in ("01 23:59", "02 00:00", "02 23:59", "03 00:00"):
        chat.add(when, when)
    read(*table, "--from", "2026-03-02", "--to", "2026-03-02")
    assert texts(home) == ["02 00:00", "02 23:59"]
    assert read(*table)["messages"] == 2


def test_an_edited_row_replaces_its_message(url, read, home):
    chat, table = Chat(url), (url, "--table", "Chat", *MAPPING)
    chat.add("01 09:00", "I live in Olso.")
    read(*table)
    chat.execute(chat.table.update().values({"Body Text": "I live in Oslo.", "edited": "2026-03-05T10:00:00Z"}))
    assert (read(*table)["edited"], texts(home)) == (1, ["I live in Oslo."])


def test_a_bad_row_is_named_until_it_is_mended_and_the_rest_is_kept(url, read, home):
    chat, table = Chat(url), (url, "--table", "Chat", *MAPPING)
    chat.add("01 09:00", "fine")
    chat.add("02 09:00", "odd", author="robot")
    chat.add(None, "timeless")
    chat.add("03 09:00", None)
    for _ in range(2):
        faults = sorted(fault.partition("(Chat): ")[2][:11] for fault in read(*table, code=1)["faults"])
        assert (faults, texts(home)) == (["row 2: role", "row 3: time"], ["fine"])
    chat.execute(chat.table.update().values(author="assistant").where(chat.table.c.id == 2))
    chat.execute(chat.table.delete().where(chat.table.c.id == 3))
    assert read(*table)["new"] == 1


def test_a_query_shapes_the_rows_and_can_change_nothing(url, read, cli, home):
    chat = Chat(url)
    chat.add("01 09:00", "100% sure :yes", author="customer")
    chat.add("01 09:01", "other")
    query = """SELECT sent AS time, 'user' AS role, "Body Text" AS text FROM "Chat"
        WHERE "Body Text" LIKE '100% :yes' -- the customer's
    ;"""
    assert "--user" in cli("import", url, "--query", query, code=1).output
    read(url, "--query", query, "--user", "ada")
    assert texts(home) == ["100% sure :yes"]
    cli("import", url, "--query", 'DELETE FROM "Chat"', code=1)
    with chat.engine.connect() as connection:
        assert len(connection.execute(chat.table.select()).all()) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a table or a query"),
        (["--table", "absent"], "absent"),
        (["--table", "Chat"], "no column for role or time; name one"),
        (["--table", "Chat", "--column", "text=body"], "no column 'body'; its columns are id, customer"),
        (["--table", "Chat", "--column", "body=text"], "'body' is no field"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(url, cli, arguments, cause):
    Chat(url)
    assert cause in cli("import", url, *arguments, code=1).output


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:sesame@127.0.0.1:port/db",
        "postgresql://ada:open@sesame@127.0.0.1/db",
        "postgresql://ada:sesame?x@127.0.0.1/db",
        "postgresql:/ada:sesame@127.0.0.1/db",
        "nosuchdb://ada:sesame@127.0.0.1/db?password=sesame",
        "sqlite:///no/such.db?password=sesame",
        "s3://ada:sesame@bucket/logs",
    ],
)
def test_a_bad_url_is_refused_without_its_password(cli, url):
    table = [] if url.startswith("s3") else ["--table", "chat"]
    shown = cli("import", url, *table, code=1 if "://" in url else 2).output
    assert "Error" in shown and "sesame" not in shown


@pytest.mark.servers
def test_a_password_is_neither_shown_nor_stored_and_a_failing_source_shows_in_status(
    postgres_url, cli, home, monkeypatch
):
    Chat(postgres_url).add("01 09:00", "I live in Oslo.")
    password = sa.make_url(postgres_url).password
    monkeypatch.setenv("NIGHTFOLD_SOURCE", postgres_url.replace(password, f"{password}x"))
    monkeypatch.setenv("NIGHTFOLD_SOURCE_TABLE", "public.Chat")
    monkeypatch.setenv("NIGHTFOLD_SOURCE_COLUMNS", json.dumps(dict(option.split("=")[1:] for option in MAPPING)))
    shown = [cli("run", code=1).output, cli("status", "--check", code=1).output]
    assert all("password authentication failed" in text for text in shown)
    assert places_holding(password, home.path) == set()
    monkeypatch.setenv("NIGHTFOLD_SOURCE", postgres_url)
    shown += [cli("run").output, cli("status", "--check").output, cli("sql", "FROM lineage", "--json").output]
    assert len(Memory("ada").facts()) == 1 and "/postgres (public.Chat)" in shown[-1]
    assert password not in "".join(shown) and places_holding(password, home.path) == set()


def parquet(path, text="I love pasta.", day=14):
    rows = f"""SELECT uuid '00000000-0000-0000-0000-000000000007' AS customer, range::DECIMAL(9) + {day}00 AS id,
        TIMESTAMPTZ '2026-03-{day} 19:00:00+02' + to_minutes(range) AS sent, 'user' AS author,
        '{text}' AS "Body Text", [0.5, 0.25] AS embedding,
        CASE WHEN range = 1 THEN [{{'type': 'image', 'text': 'a plate'}}] END AS attachments FROM range(2)"""
    duckdb.sql(rows).write_parquet(str(path))
    return path


OWNER = "00000000-0000-0000-0000-000000000007"


@pytest.mark.parametrize("way", ["file", "zip", "stdin"])
def test_parquet_is_a_format_like_the_others(way, read, home, tmp_path):
    file = parquet(tmp_path / "part").rename(tmp_path / "chat [1]*")
    with zipfile.ZipFile(tmp_path / "logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(file, "part-0.parquet")
    report = read({"file": file, "zip": archive.filename, "stdin": "-"}[way], *MAPPING, input=file.read_bytes())
    assert (report["formats"], texts(home, OWNER)) == (
        ["parquet"],
        ["I love pasta.", "I love pasta.\n[image: a plate]"],
    )
    assert (stored(home, OWNER)[0].id, stored(home, OWNER)[0].time) == ("1400", datetime(2026, 3, 14, 17, tzinfo=UTC))


def test_parquet_that_is_cut_short_or_lacks_a_column_is_named(read, tmp_path):
    file = parquet(tmp_path / "chat.parquet")
    assert "no column for role or text or time" in read(file, code=1)["faults"][0]
    file.write_bytes(file.read_bytes()[:-20])
    assert "cannot be read as Parquet" in read(file, *MAPPING, code=1)["faults"][0]


@pytest.mark.parametrize(
    "content",
    [
        '{"customer": "ada", "sent": "2026-03-14T19:00:00Z", "author": "user", "Body Text": "Hi.", "text": "decoy"}\n',
        'customer;sent;author;"Body Text";message\nada;14.03.2026 19:00;user;Hi.;decoy\n',
    ],
)
def test_columns_are_mapped_in_json_lines_and_csv_too(content, read, home):
    read("-", *MAPPING, input=content)
    assert texts(home) == ["Hi."]


def test_standard_input_takes_any_format_and_leaves_no_copy(read, cli, home):
    chat = gzip.compress((FIXTURES / "whatsapp.txt").read_bytes())
    assert "The speakers are" in read("-", "--user", "ada", input=chat, code=1)["faults"][0]
    assert read("-", "--user", "ada", "--me", "nobody", input=chat)["formats"] == ["whatsapp"]
    lines = f"{json.dumps(native('My password is Tr0ub4dor&3xyz'))}\n{{oops}}\n"
    assert read("-", input=lines, code=1)["faults"][0].startswith("standard input:2: not valid JSON")
    assert places_holding("Tr0ub4dor", home.path) == set()


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    assert shutil.which("minio"), "install MinIO's server; .ci/run shows how"
    address, secret = f"127.0.0.1:{free_port()}", "only-for-these-tests"
    settings = {
        "MINIO_ROOT_USER": "tests",
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    settings |= {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1"}
    for name, value in (settings | {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": secret}).items():
        monkeypatch.setenv(name, value)
    options = ["--quiet", "--address", address, "--certs-dir", tmp_path / "certs"]
    with running("minio", "server", *options, tmp_path / "objects", stop=signal.SIGKILL):
        eventually(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster").status == 200)
        system = fsspec.filesystem("s3", skip_instance_cache=True)
        system.mkdir("chats")
        yield system


@pytest.mark.servers
def test_a_bucket_is_read_by_day_and_only_where_it_changed(bucket, read, cli, home, tmp_path, monkeypatch):
    def put(day, text):
        bucket.put_file(parquet(tmp_path / "part", text, day), f"chats/app/dt=2026-03-{day}/part-0.parquet")

    put(14, "first")
    put(15, "second")
    bucket.pipe({"chats/app/_SUCCESS": b"", "chats/app-old/log.jsonl": b"not under the prefix"})
    assert read("s3://chats/app", *MAPPING, "--to", "2026-03-14")["messages"] == 2
    assert [read("s3://chats/app", *MAPPING)["messages"] for _ in range(2)] == [2, 0]
    put(15, "mended")
    assert (read("s3://chats/app", *MAPPING)["edited"], texts(home, OWNER)[2]) == (2, "mended")

    log = write(tmp_path / "log", native(), "{oops}").read_bytes()
    bucket.pipe("chats/one.jsonl.gz", gzip.compress(log))
    assert read("s3://chats/one.jsonl.gz", code=1)["faults"][0].startswith("s3://chats/one.jsonl.gz:2: not valid")
    assert texts(home) == ["I love pasta."]

    bucket.put(str(FIXTURES / "slack"), "chats/slack", recursive=True)
    for user, place in (("near", FIXTURES / "slack"), ("far", "s3://chats/slack/")):
        read(place, "--user", user, "--me", "nobody")
    assert stored(home, "far") == stored(home, "near") != []

    assert "no files" in cli("import", "s3://chats/typo", code=1).output
    assert "bucket" in cli("import", "s3://absent/app", code=1).output
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "sesame")
    refused = cli("import", "s3://chats/app", code=1).output
    assert "cannot be listed" in refused and "sesame" not in refused
