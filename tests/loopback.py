"""A chat completions server on loopback that holds requests to the API's rules, and answers or fails as a test says.

Unless told otherwise it does as the text says: `words {kind=like; about=jazz}` is a claim in those words, with
the fields given. Of two statements that start with the same word, the later replaces the earlier.
"""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test-key"
KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "description"}
PARAMETERS = {"model", "messages", "response_format", "max_completion_tokens", "reasoning_effort", "store"}
PARAMETERS |= {"service_tier", "prompt_cache_options"}


def schema_faults(schema, depth=0):
    """What strict mode refuses. It is stricter than the API: only keywords that every compatible server knows."""
    if unknown := schema.keys() - KEYWORDS:
        yield f"{sorted(unknown)} not permitted"
    if "type" not in schema or (not depth and schema["type"] != "object") or depth > 10:
        yield "each schema needs a type, the root must be an object, and nesting is limited"
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if set(schema.get("required", ())) != set(schema["properties"]):
            yield "every property must be required"
        for inner in schema["properties"].values():
            yield from schema_faults(inner, depth + 1)
    if schema.get("type") == "array":
        yield from schema_faults(schema.get("items", {}), depth + 1)


def error(status, message="", headers=None, **fields):
    return status, {"error": {"message": message, "type": None, "param": None, "code": None} | fields}, headers or {}


def completion(content, finish="stop", refusal=None, **fields):
    text = content if content is None or isinstance(content, str) else json.dumps(content)
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, "refusal": refusal},
    }
    return 200, {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]} | fields, {}


def claim(line, text, kind="fact", topic="", about="", **options):
    text = text.replace(about, f"{{{about}}}", 1) if about else text
    return "|".join([str(line), kind, topic, text, *(f"{name}={value}" for name, value in options.items())])


def observed(*claims, summary=""):
    return completion({"lines": [f"1|summary||{summary}", *claims]})


def as_the_text_says(stage, text):
    if stage == "reconcile":
        first = re.findall(r"^(\d+) (\S+)", text, re.MULTILINE)
        return {
            "lines": [f"{n}|replaces {e}" for n, word in first for e, same in first if word == same and int(e) < int(n)]
        }
    lines = [f"{n}|summary||" for n in re.findall(r"^#.*(?:\n\D.*)*\n(\d+) ", text, re.MULTILINE)]
    lines += [
        claim(line, quote, **dict(item.split("=", 1) for item in fields.split("; ") if item))
        for line, said in re.findall(r"^(\d+) [^:]*: (.*)", text, re.MULTILINE)
        for quote, fields in re.findall(r"(\w[^{}.]*\.) \{(.*?)\}", said)
    ]
    return {"lines": lines}


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.next = []  # replies to give first
        self.rule = lambda stage, text: None  # may return a reply
        self.quirk = lambda request: None  # the same, for a server that differs from OpenAI's
        self.delay = self.busy = self.busiest = 0
        self.counting = threading.Lock()

    def texts(self, stage):
        return [
            r["messages"][1]["content"] for r in self.requests if r["response_format"]["json_schema"]["name"] == stage
        ]

    def handle_error(self, request, client_address):
        """A client that timed out has gone."""

    def reply(self, request, key):
        if reply := self.quirk(request):
            return reply
        if "response_format" not in request:
            return error(400, "A schema was refused, and this server answers nothing without one")
        form = request["response_format"]["json_schema"]
        if key != f"Bearer {KEY}":
            return error(401, f"Incorrect API key provided: {key}", code="invalid_api_key")
        if request["model"] == "no-such-model":
            return error(404, "The model does not exist", code="model_not_found")
        refused = request.keys() - PARAMETERS
        if not request["model"].startswith("gpt-"):
            refused |= request.keys() & {"reasoning_effort"}
        for name in refused:
            return error(400, f"Unsupported parameter: '{name}'", param=name, code="unsupported_parameter")
        for fault in schema_faults(form["schema"]) if form["strict"] is True else ["not strict"]:
            return error(400, f"Invalid schema for response_format: {fault}", param="response_format")
        stage, text = form["name"], request["messages"][1]["content"]
        with self.counting:
            reply = self.next.pop(0) if self.next else None
        status, body, headers = reply or self.rule(stage, text) or completion(as_the_text_says(stage, text))
        if status == 200 and isinstance(body, dict):
            sent = json.dumps([request["messages"], request["response_format"]], separators=(",", ":"))
            usage = {"prompt_tokens": len(sent) // 4, "completion_tokens": len(json.dumps(body.get("choices"))) // 4}
            body = {"usage": usage, "service_tier": request.get("service_tier", "default")} | body
        return status, body, headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.counting:
            server.requests.append(request)
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
        time.sleep(server.delay)
        status, body, headers = server.reply(request, self.headers["Authorization"])
        with server.counting:
            server.busy -= 1
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
