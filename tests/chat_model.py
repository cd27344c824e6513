"""A model on loopback for agents to talk to, over OpenAI's Chat Completions or Responses API. It follows a script."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def chat_model():
    """Its `script` holds replies: a text, or a tool's name and arguments. Its `requests` are what it was sent."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.script, server.requests = f"http://127.0.0.1:{server.server_port}/v1", [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def system_prompt(request):
    messages = request.get("messages") or request["input"]
    given = [m["content"] for m in messages if m.get("role") in ("system", "developer")]
    texts = [text if isinstance(text, str) else "\n\n".join(part["text"] for part in text) for text in given]
    return "\n\n".join(filter(None, [request.get("instructions"), *texts]))


def _completion(reply, name):
    message = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        call = {"id": name, "type": "function", "function": {"name": reply[0], "arguments": json.dumps(reply[1])}}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    return {"id": name, "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def _response(reply, name):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": name, "name": reply[0], "arguments": json.dumps(reply[1])}
    output = [item | {"id": f"item-{name}", "status": "completed"}]
    return {"id": name, "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": output}


def _stream(response):
    """Of a response that is a text."""
    [item] = response["output"]
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = {
        "created": {"response": response | {"status": "in_progress", "output": []}},
        "output_item.added": {"output_index": 0, "item": item | {"content": []}},
        "output_text.delta": place | {"delta": item["content"][0]["text"], "logprobs": []},
        "output_item.done": {"output_index": 0, "item": item},
        "completed": {"response": response},
    }
    sent = ({"type": f"response.{kind}", "sequence_number": n} | events[kind] for n, kind in enumerate(events))
    return "".join(f"data: {json.dumps(event)}\n\n" for event in sent)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        body = (_response if self.path.endswith("responses") else _completion)(
            self.server.script.pop(0), uuid.uuid4().hex
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write((_stream(body) if request.get("stream") else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
