"""Dagster's real daemon and web server, as an operator sees them in Chromium. Screenshots go to pytest's folder."""

import json
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from importing import native, write
from orchestration import ago
from playwright.sync_api import expect
from repos import places_holding, subjects
from servers import NIGHTFOLD, chromium, eventually, free_port, running

from nightfold import Memory
from nightfold.pipelines.deployment import ASSETS, COMMITTED

pytestmark = pytest.mark.browser
CHECKOUT = Path(__file__).parents[1]
DAGSTER = Path(sys.executable).with_name("dagster")


class Dagster:
    """Asks the web server what its pages ask."""

    def __init__(self, port, prefix=()):
        self.url, self.prefix = f"http://127.0.0.1:{port}", list(prefix)

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)["data"] or {}

    def node(self, asset, fields):
        node = f"assetNodeOrError(assetKey: {{path: $p}}) {{ ... on AssetNode {{ {fields} }} }}"
        query = f"query ($p: [String!]!) {{ {node} }}"
        return self.ask(query, p=[*self.prefix, asset])["assetNodeOrError"]

    def counts(self, asset="profile"):
        """Its missing and failed days."""
        found = self.node(asset, "partitionStats { numPartitions numMaterialized numFailed }")["partitionStats"]
        return found["numPartitions"] - found["numMaterialized"] - found["numFailed"], found["numFailed"]

    def red(self):
        fields = (
            "assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }"
        )
        found = [c for a in ("conversations", "profile") for c in self.node(a, fields)["assetChecksOrError"]["checks"]]
        return {c["name"] for c in found if (c["executionForLatestMaterialization"] or {}).get("status") != "SUCCEEDED"}

    def runs(self):
        """Newest first."""
        return self.ask("{ runsOrError { ... on Runs { results { id jobName status } } } }")["runsOrError"]["results"]

    def settled(self, more_than=0):
        """The runs, once there are enough and all have ended."""

        def ended():
            runs = self.runs()
            return len(runs) > more_than and all(run["status"] in ("SUCCESS", "FAILURE") for run in runs) and runs

        return eventually(ended)

    def backfill(self, keys, days):
        """Its id, once it has ended, with its status."""
        launch = """mutation ($p: LaunchBackfillParams!) {
            launchPartitionBackfill(backfillParams: $p) { ... on LaunchBackfillSuccess { backfillId } } }"""
        chosen = {"assetSelection": [{"path": key.split("/")} for key in keys], "partitionNames": days}
        name = self.ask(launch, p=chosen)["launchPartitionBackfill"]["backfillId"]
        query = (
            "query ($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
        )

        def ended():
            status = self.ask(query, id=name)["partitionBackfillOrError"]["status"]
            return status != "REQUESTED" and status

        return name, eventually(ended)


@contextmanager
def dagster(*command, prefix=(), **options):
    port = free_port()
    with running(*command, "--port", port, **options) as process:
        try:
            server = Dagster(port, prefix)
            eventually(lambda: server.counts())
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)


@pytest.fixture
def page():
    with chromium(width=1500, height=950) as page:
        yield page


@pytest.fixture(autouse=True)
def quick_sensors(monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_SENSOR_SECONDS", "5")
    monkeypatch.setenv("NIGHTFOLD_RETRY_SECONDS", "3600")


def test_a_failing_user_and_an_unreadable_file_show_until_they_are_mended(page, home, say, cli, webhook, tmp_path):
    def see(path, *texts):
        page.goto(server.url + path)
        for text in texts:
            expect(page.get_by_text(text).first).to_be_visible()
        page.screenshot(path=tmp_path / f"{len(list(tmp_path.glob('*.png')))}.png")

    def reexecute(run, choice):
        count = len(server.runs())
        page.goto(f"{server.url}/runs/{run}")
        page.get_by_role("button", name=re.compile("Re-execute")).locator("xpath=following::button[1]").click()
        page.get_by_role("menuitem", name=choice).first.click()
        return server.settled(count)[0]

    def break_ada(text):
        """Her repo is gone, until what this returns is called."""
        repo = home.user("ada").repo
        repo.rename(aside := repo.with_name("aside"))
        say(ago(2), text)
        return lambda: aside.rename(repo)

    say(ago(3), "I live in Kirkenes.")
    cli("run")
    with dagster(NIGHTFOLD, "ui", cwd=tmp_path) as server:
        eventually(lambda: all(server.counts(asset) == (0, 0) for asset in ASSETS))
        assert not server.red()

        key, mend = home.user("ada").key, break_ada("I love jazz.")
        failed = server.settled(1)[0]
        assert (failed["status"], server.counts(), server.red()) == ("FAILURE", (0, 1), {"users_consolidate"})
        assert f"User {key} waits until" in eventually(lambda: webhook.posts)[0]["text"]
        see(f"/runs/{failed['id']}", f"User {key} waits until")
        see("/assets/profile?view=partitions&status=FAILED", "Failed (1)", ago(2))
        backfill, status = server.backfill(COMMITTED, [ago(3), ago(2), ago(1)])
        assert (status, server.counts()) == ("COMPLETED_FAILED", (0, 1))
        see(f"/runs/b/{backfill}", "Failed")

        mend()
        assert reexecute(failed["id"], "From failure")["status"] == "SUCCESS"
        assert (len(Memory("ada").facts()), server.counts(), server.red()) == (2, (0, 0), set())
        count, mend = len(server.runs()), break_ada("I hate camping.")
        failed = server.settled(count)[0]
        mend()
        assert (failed["status"], reexecute(failed["id"], "All steps")["status"]) == ("FAILURE", "SUCCESS")
        assert (len(Memory("ada").facts()), server.counts()) == (3, (0, 0))

        file = write(home.inbox / "numbat.jsonl", native(time="numbat"))
        (post,) = eventually(lambda: [post for post in webhook.posts if post["job"] == "import_inbox"])
        file_key = cli("status").output.partition("(key ")[2][:20]
        assert f"Log {file_key}: no messages could be read" in post["text"] and server.red() == {"logs_readable"}
        see("/assets/conversations?view=checks", f"Log {file_key}")
        file.unlink()
        eventually(lambda: not server.red())

        older = ago(40)
        write(home.inbox / "quokka.jsonl", native("I play chess.", time=f"{older}T12:00:00Z"))
        eventually(lambda: subjects(Memory("ada").path)[-1].startswith(older))
        eventually(lambda: older in server.node("profile", "partitionKeys")["partitionKeys"])
    for word in ("Kirkenes", "quokka", "numbat"):
        assert not {place for place in places_holding(word, home.path) if not place.startswith("users/")}


def test_dagster_dev_in_the_checkout_has_no_telemetry_and_shows_a_cap(page, home, say, server, monkeypatch, tmp_path):
    for name, value in {"USER_DAILY_CAP": "0", "GATHER_SECONDS": "0"}.items():
        monkeypatch.setenv(f"NIGHTFOLD_{name}", value)
    say(ago(1), "Lives in Oslo. {}")
    waits = f"User {home.user('ada').key} waits until {ago(-1)} 00:00 UTC: the next request would not fit"
    with dagster(DAGSTER, "dev", cwd=CHECKOUT) as ui:
        page.goto(ui.url)
        assert json.loads(page.locator("#initialization-data").text_content())["telemetryEnabled"] is False
        run = ui.settled()[0]
        eventually(lambda: ui.counts() == (0, 1) and ui.red() == {"nobody_waits"})
        for n, path in enumerate(
            [
                f"/runs/{run['id']}",
                "/locations/nightfold/sensors/pending_days",
                "/assets/profile?view=checks&checkDetail=nobody_waits",
            ]
        ):
            page.goto(ui.url + path)
            if "sensors" in path:
                page.get_by_role("button", name="0 runs requested").first.click()
            expect(page.get_by_text(waits).first).to_be_visible()
            page.screenshot(path=tmp_path / f"{n}.png")
    assert server.requests == []


def test_the_example_project_runs_nightfold_downstream_of_its_own_table(monkeypatch, tmp_path):
    project = shutil.copytree(CHECKOUT / "examples" / "helpdesk", tmp_path / "helpdesk")
    monkeypatch.setenv("DAGSTER_HOME", str(project))
    days, memory = ["2026-09-01", "2026-09-02", "2026-09-03"], project / "data" / "memory"
    with dagster(DAGSTER, "dev", "-f", "definitions.py", prefix=["memory"], cwd=project) as ui:
        everything = ["conversations", *(f"memory/{asset}" for asset in ASSETS), "briefings"]
        assert ui.backfill(everything, days)[1] == "COMPLETED_SUCCESS"
        assert "hazelnuts" in (project / "data" / "briefings.md").read_text()
        assert [subject[:10] for subject in subjects(Memory("ada@example.org", memory).path)] == [days[0], days[2]]

        with (project / "tickets.csv").open("a") as tickets:
            tickets.write("2026-09-02T08:00:00Z,T-4,ravi@example.org,customer,I love jazz.\n")
        again = [DAGSTER, "asset", "materialize", "-f", "definitions.py", "--select", "conversations"]
        subprocess.run([*again, "--partition", days[1]], cwd=project, check=True)
        eventually(lambda: any("jazz" in fact.text for fact in Memory("ravi@example.org", memory).facts()))
        runs = ui.settled()
        assert {run["status"] for run in runs} == {"SUCCESS"} and "memory_import_source" in {r["jobName"] for r in runs}
        eventually(lambda: ui.counts() == (0, 0))
