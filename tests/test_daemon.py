"""`nightfold ui` with the real daemon and web server."""

import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from repos import places_holding, subjects
from servers import eventually

from nightfold import Memory


@pytest.fixture
def webhook(monkeypatch):
    posted = queue.Queue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("NIGHTFOLD_WEBHOOK", f"http://127.0.0.1:{server.server_port}")
        yield posted
        server.shutdown()


@pytest.fixture
def graphql(webhook, monkeypatch, tmp_path):
    monkeypatch.setenv("NIGHTFOLD_SENSOR_SECONDS", "3")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def ask(query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)["data"] or {}

    command = [Path(sys.executable).with_name("nightfold"), "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        try:
            eventually(lambda: ask("{ version }"))
            yield ask
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_an_inbox_file_is_committed_older_days_become_partitions_and_a_backfill_runs(graphql, webhook, home, say):
    line = {"user": "ada", "time": "2021-03-02T12:00:00Z", "role": "user", "text": "I live in Kirkenes."}
    (home.inbox / "quokka.jsonl").write_text(json.dumps(line) + "\n")
    assert [fact.text for fact in eventually(lambda: Memory("ada").facts())] == ["Lives in Kirkenes."]
    keys = '{ assetNodeOrError(assetKey: {path: ["profile"]}) { ... on AssetNode { partitionKeys } } }'
    eventually(lambda: "2021-03-02" in graphql(keys)["assetNodeOrError"]["partitionKeys"])

    sensor = {"repositoryLocationName": "nightfold", "repositoryName": "__repository__", "sensorName": "pending_days"}
    state = graphql(
        "query ($s: SensorSelector!) { sensorOrError(sensorSelector: $s) { ... on Sensor { sensorState { id } } } }",
        s=sensor,
    )
    graphql(
        "mutation ($id: String) { stopSensor(id: $id) { __typename } }", id=state["sensorOrError"]["sensorState"]["id"]
    )
    time.sleep(5)  # for a tick that had begun
    for day, text in (("04", "I love jazz."), ("06", "I hate camping."), ("09", "I play chess.")):
        say(f"2021-03-{day}", text)
    assets = [node["assetKey"] for node in graphql("{ assetNodes { assetKey { path } } }")["assetNodes"]]
    launch = """mutation ($p: LaunchBackfillParams!) {
        launchPartitionBackfill(backfillParams: $p) { ... on LaunchBackfillSuccess { backfillId } } }"""
    backfill = graphql(launch, p={"assetSelection": assets, "partitionNames": [f"2021-03-0{n}" for n in range(1, 8)]})
    status = (
        "query ($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
    )
    name = backfill["launchPartitionBackfill"]["backfillId"]
    eventually(lambda: graphql(status, id=name)["partitionBackfillOrError"]["status"] == "COMPLETED_SUCCESS")
    assert [subject[:10] for subject in subjects(Memory("ada").path)] == ["2021-03-02", "2021-03-04", "2021-03-06"]

    (home.inbox / "numbat.jsonl").write_text(json.dumps(line | {"time": "numbat"}) + "\n")
    assert webhook.get(timeout=240)["job"] == "import_inbox"
    for word in ("Kirkenes", "quokka", "numbat"):
        assert not {place for place in places_holding(word, home.path) if not place.startswith("users/")}
