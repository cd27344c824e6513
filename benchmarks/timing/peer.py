"""Times mem0, in its own environment. Reads sessions and queries as JSON, and prints the figures.

Its model and embedder are a stub on loopback, whose own time is taken off. The model answers with the labelled facts,
and the embedder with noise. All else is mem0's default: one `add` a session, Qdrant in process, SQLite for history.
"""

import base64
import json
import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from typing import Any, ClassVar

import numpy as np

WIDTH = 1536  # of mem0's default embedder


class Stub(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    facts: ClassVar[list[str]] = []
    seconds, noise = 0.0, np.random.default_rng(0)

    def do_POST(self) -> None:
        start, asked = time.perf_counter(), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer: dict[str, Any]
        if self.path.endswith("/embeddings"):
            vectors = self.noise.random((len(asked["input"]), WIDTH), np.float32)
            packed = asked.get("encoding_format") == "base64"
            found = [base64.b64encode(vector.tobytes()).decode() if packed else vector.tolist() for vector in vectors]
            answer = {"data": [{"index": n, "embedding": vector} for n, vector in enumerate(found)]}
        else:
            content = json.dumps({"memory": [{"text": text} for text in self.facts]})
            answer = {"choices": [{"index": 0, "message": {"role": "assistant", "content": content}}]}
        body = json.dumps(answer).encode()
        Stub.seconds += time.perf_counter() - start
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def outside_stub(work: Callable[[], Any]) -> tuple[float, int]:
    """The seconds that it took, and how many results it gave."""
    start = time.perf_counter() - Stub.seconds
    results = work()["results"]
    return time.perf_counter() - Stub.seconds - start, len(results)


def main(folder: str, port: int) -> dict[str, float]:
    os.environ.pop("OPENROUTER_API_KEY", None)  # either would send mem0 elsewhere
    os.environ.pop("OPENAI_API_BASE", None)
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, OPENAI_API_KEY="stub")
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{port}/v1", no_proxy="127.0.0.1")
    logging.disable(logging.WARNING)
    from mem0 import Memory  # type: ignore[import-not-found]

    memory = Memory.from_config({"vector_store": {"provider": "qdrant", "config": {"path": f"{folder}/qdrant"}}})
    given, adds = json.load(sys.stdin), []
    memory.add(given["sessions"][0][0], user_id="warm-up")
    for messages, Stub.facts in given["sessions"]:
        adds.append(outside_stub(partial(memory.add, messages, user_id="u")))
    searches = [outside_stub(partial(memory.search, q, top_k=10, filters={"user_id": "u"})) for q in given["queries"]]
    assert any(stored for _, stored in adds)
    assert all(hits for _, hits in searches)
    memory.vector_store.client.close()
    return {
        "messages a second": sum(len(messages) for messages, _ in given["sessions"]) / sum(s for s, _ in adds),
        "search": median([seconds for seconds, _ in searches] or [0]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ThreadingHTTPServer(("127.0.0.1", 0), Stub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(json.dumps(main(scratch, server.server_port)))
