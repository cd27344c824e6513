"""What the OpenAI engine sends and costs, counted by a server on loopback, schemas included, with a run each day.

    python benchmarks/cost.py DATA locomo     LoCoMo's first conversation
    python benchmarks/cost.py DATA memora     the first persona's Memora week
    python benchmarks/cost.py DATA history    that week after three years of memory, against after ten days
    python benchmarks/cost.py DATA crowd      200 users and a second a call, against what the concurrency limit allows

A stand-in answers, with one claim for each message that the data set marks. `--upstream URL` has a real model answer
instead, with OPENAI_API_KEY and NIGHTFOLD_MODEL, and that costs money. `--mem0 PYTHON` names an interpreter that has
mem0ai, and gives it the same logs, one `add()` a conversation, answered in the same way. Money is at the default
model's list prices for both, with a token for four characters.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from pathlib import Path
from typing import Any

import corpora
from corpora import Person

from nightfold.consolidate.batches import estimates
from nightfold.consolidate.estimate import Estimate
from nightfold.consolidate.run import consolidate
from nightfold.engines import load_engine
from nightfold.ingest.intake import Intake
from nightfold.language.sentences import sentences, shorten
from nightfold.log import Line
from nightfold.settings import MODEL_PRICE
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

Json = dict[str, Any]
SHORTEST_CACHED = 1024  # tokens
CLAIMS_A_DAY = 5  # in the years before


class Counting(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, marked: Sequence[Line], upstream: str | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.claims = {" ".join(line.text.split()): max(sentences(line.text), key=len) for line in marked}
        self.upstream, self.delay = upstream, 0.0
        self.sent: list[Counter[str]] = []  # each call's figures
        self._cached: set[str] = set()

    def count(self, stage: str, request: Json, answer: str) -> None:
        """Instructions that were sent before are priced as cached, if they are long enough for OpenAI to cache."""
        asked = {name: request[name] for name in ("messages", "response_format")}
        size, prefix = (
            len(json.dumps(asked, ensure_ascii=False, separators=(",", ":"))),
            request["messages"][0]["content"],
        )
        cacheable = len(prefix) / 4 if len(prefix) / 4 >= SHORTEST_CACHED else 0
        read, written = (cacheable, 0) if prefix in self._cached else (0, cacheable)
        self._cached.add(prefix)
        millionths = round(1e6 * MODEL_PRICE.of(size / 4, len(answer) / 4, read, written))
        self.sent.append(
            Counter({"calls": 1, stage: size, "characters": size, "answered": len(answer), "microdollars": millionths})
        )

    def taken(self) -> Counter[str]:
        counts, self.sent = sum(self.sent, Counter[str]()), []
        return counts

    def stand_in(self, stage: str, text: str) -> Json:
        if stage == "mem0":
            new = " ".join(text.rpartition("## New Messages")[2].split())
            return {"memory": [{"text": claim} for said, claim in self.claims.items() if said in new]}
        if stage != "observe":
            return {"lines": []}
        summaries = [f"{n}|summary|general|" for n in re.findall(r"^#.*(?:\n\D.*)*\n(\d+) ", text, re.MULTILINE)]
        said = re.findall(r"^(\d+) [^:]*: (.*)", text, re.MULTILINE)
        claims = [f"{n}|fact|general|{shorten(self.claims[line], 90)}" for n, line in said if line in self.claims]
        return {"lines": [*summaries, *claims]}


class Handler(BaseHTTPRequestHandler):
    server: Counting

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = json.dumps(self._embed(json.loads(body)) if "embed" in self.path else self._chat(body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    def _embed(self, request: Json) -> Json:
        chances = map(random.Random, request["input"])
        return {"data": [{"index": n, "embedding": [c.random() for _ in range(8)]} for n, c in enumerate(chances)]}

    def _chat(self, body: bytes) -> Any:
        request = json.loads(body)
        stage = request["response_format"].get("json_schema", {}).get("name", "mem0")
        if self.server.upstream:
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
            forwarded = urllib.request.Request(f"{self.server.upstream}/chat/completions", body, headers)
            with urllib.request.urlopen(forwarded) as response:
                reply = json.load(response)
        else:
            time.sleep(self.server.delay)
            content = json.dumps(self.server.stand_in(stage, request["messages"][-1]["content"]))
            usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(content) // 4}
            reply = {"choices": [{"finish_reason": "stop", "message": {"content": content}}], "usage": usage}
        self.server.count(stage, request, reply["choices"][0]["message"]["content"])
        return reply

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def marked(person: Person) -> list[Line]:
    """The messages that Memora says hold a memory, or that LoCoMo's questions cite."""
    ids = {name for _, evidence in person.questions for name in evidence}
    for name, session in person.sessions.items():
        ids |= {f"{name}.{n}" for n, turn in enumerate(session["conversation"]) if turn["share_memory"]}
    return [line for line in person.lines if line.id in ids and line.role != "assistant"]


def run(home: Home) -> Estimate:
    """Returns what a dry run expected."""
    work = home.pending.due()
    expected = sum((day for days in estimates(home, work).values() for day in days.values()), Estimate())
    report = consolidate(home, load_engine(home.settings), work, "benchmark")
    if report.failed or report.halted or report.deferred:
        raise SystemExit(report.halted or "some days were not consolidated")
    return expected


def day_by_day(home: Home, lines: Sequence[Line]) -> Estimate:
    expected = Estimate()
    for _, day in groupby(lines, lambda line: line.time.date()):
        Intake(home.user("user", create=True)).add(list(day))
        expected += run(home)
    return expected


def cost(person: Person, server: Counting, folder: Path, mem0: str | None) -> None:
    expected, ours = day_by_day(home := Home(folder), person.lines), server.taken()
    said = sum(len(line.text) for line in person.lines)
    print(f"{person.user}: {dict(ours)}, {ours['characters'] / said:.2f} of the transcript's {said} characters")
    (real,) = Ledger(home).query(
        "SELECT sum(COLUMNS('^(calls|rejected|observations|cost|(pr|co).*[tn]_tokens)$')) FROM metrics"
    )
    print(f"the ledger: {real}\ndry runs expected: {expected}")
    if mem0:
        grouped = groupby(person.lines, lambda line: line.conversation)
        roles = {"user": "user", "contact": "assistant", "assistant": "assistant"}
        chats = [[{"role": roles[line.role], "content": line.text} for line in lines] for _, lines in grouped]
        own = {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder / "mem0")}
        script = Path(__file__).with_name("cost_mem0.py")
        subprocess.run([mem0, script], input=json.dumps(chats), text=True, check=True, env=os.environ | own)
        theirs = server.taken()
        shares = ", ".join(f"{ours[name] / theirs[name]:.2f} of its {name}" for name in ("characters", "microdollars"))
        print(f"mem0: {dict(theirs)}; ours are {shares}")


def history(person: Person, earlier: Sequence[Line], server: Counting, folder: Path) -> None:
    sizes = []
    for days in (10, 3 * 365):
        start, home = person.lines[0].time - timedelta(days), Home(folder / str(days))
        moved = (
            line.model_copy(update={"time": start + timedelta(n // CLAIMS_A_DAY), "conversation": f"before {n}"})
            for n, line in enumerate(random.Random(0).choices(earlier, k=days * CLAIMS_A_DAY))
        )
        Intake(home.user("user", create=True)).add(list(moved))
        run(home)
        server.taken()
        day_by_day(home, person.lines)
        print(f"after {days} days: {dict(counts := server.taken())}")
        sizes.append(counts["microdollars"])
    print(f"ratio {sizes[1] / sizes[0]:.2f}")


def crowd(person: Person, server: Counting, folder: Path) -> None:
    home, server.delay = Home(folder), 1
    for n in range(200):
        start = n * 20 % (len(person.lines) - 20)
        Intake(home.user(f"user {n}", create=True)).add(person.lines[start : start + 20])
    began, worked = time.perf_counter(), os.times()
    run(home)
    seconds, calls, limit = time.perf_counter() - began, server.taken()["calls"], home.settings.concurrency
    cpu = sum(os.times()[:4]) - sum(worked[:4])
    print(f"{calls} calls in {seconds:.1f} s ({cpu:.1f} s of CPU): {calls / limit / seconds:.0%} of the limit's rate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=["locomo", "memora", "history", "crowd"])
    parser.add_argument("--upstream", metavar="URL")
    parser.add_argument("--mem0", metavar="PYTHON")
    args = parser.parse_args()
    person = next(corpora.locomo(args.data) if args.measure == "locomo" else corpora.memora(args.data, "weekly"))
    others = corpora.memora(args.data, "quarterly") if args.measure == "history" else ()
    earlier = [line for other in others for line in marked(other)]
    with Counting([*marked(person), *earlier], args.upstream) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ |= {"NIGHTFOLD_ENGINE": "openai", "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
        if not args.upstream:
            os.environ |= {"OPENAI_API_KEY": "none", "NIGHTFOLD_DAILY_CAP": "inf", "NIGHTFOLD_USER_DAILY_CAP": "inf"}
        if args.measure == "history":
            history(person, earlier, server, Path(folder))
        elif args.measure == "crowd":
            crowd(person, server, Path(folder))
        else:
            cost(person, server, Path(folder), args.mem0)


if __name__ == "__main__":
    main()
