"""A scripted model on loopback that speaks the APIs of all three harnesses: Messages, Responses and Chat."""

import json
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.servers import serving

FRESH_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 200, 50
"""What every reply claims to have used."""


@dataclass(frozen=True)
class Say:
    text: str = "Done."


@dataclass(frozen=True)
class Shell:
    """A call of whichever tool runs commands in the harness that asked."""

    command: str


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict


@dataclass(frozen=True)
class Refuse:
    status: int
    error: dict = field(default_factory=lambda: {"type": "api_error", "message": "Refused."})
    headers: dict = field(default_factory=dict)


class BreakOff:
    """A stream that ends before its finish event."""


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def effort(self):
        body = self.body
        nested = body.get("output_config") or body.get("reasoning") or {}
        return body.get("reasoning_effort") or nested.get("effort")

    @property
    def text(self):
        return json.dumps(self.body)


def _messages(reply, number, model):
    if isinstance(reply, Shell):
        reply = Call("Bash", {"command": reply.command})
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}, "end_turn"
    usage = {"input_tokens": FRESH_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _responses(reply, number, _model):
    if isinstance(reply, Shell):
        # Without the wait, Codex hands a command back to the model after ten seconds.
        reply = Call("exec_command", {"cmd": reply.command, "yield_time_ms": 120_000})
    if isinstance(reply, Call):
        call = {"call_id": f"call_{number}", "name": reply.tool, "arguments": json.dumps(reply.arguments)}
        item = {"type": "function_call", **call}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    usage = {
        "input_tokens": FRESH_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 10},
        "total_tokens": FRESH_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    item |= {"id": f"item_{number}", "status": "completed"}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _chat(reply, number, model):
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]}
    else:
        delta = {"content": reply.text}
    usage = {
        "prompt_tokens": FRESH_TOKENS + CACHED_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "completion_tokens_details": {"reasoning_tokens": 10},
        "total_tokens": FRESH_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": model}
    reason = "tool_calls" if isinstance(reply, Call) else "stop"
    return [
        {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


_APIS = {"/v1/messages": _messages, "/v1/responses": _responses, "/v1/chat/completions": _chat}


class Model:
    """Gives the scripted replies in order, and the last one for ever. A function is called for its reply."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self.headers = {}
        self.script(Say())

    def script(self, *replies):
        self._replies = list(replies)

    def reply_to(self, request):
        self.requests.append(request)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return reply() if callable(reply) else reply


class ModelHandler(BaseHTTPRequestHandler):
    model: Model

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Tests end harnesses in mid-request.
            super().handle()

    def do_GET(self):
        self.answer(404, "application/json", "{}")

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (api := _APIS.get(path := urlsplit(self.path).path)):
            return self.do_GET()
        request = Request(path, {name.lower(): value for name, value in self.headers.items()}, json.loads(data))
        reply = self.model.reply_to(request)
        if isinstance(reply, Refuse):
            body = json.dumps({"type": "error", "error": reply.error})
            return self.answer(reply.status, "application/json", body, reply.headers)
        if isinstance(reply, Shell) and "opencode" in request.headers.get("user-agent", ""):  # It speaks every API.
            is_version_2 = any(
                tool.get("function", tool).get("name") == "shell" for tool in request.body.get("tools", ())
            )
            reply = Call("shell" if is_version_2 else "bash", {"command": reply.command, "description": "A step"})
        is_cut = isinstance(reply, BreakOff)
        events = api(Say("Half") if is_cut else reply, len(self.model.requests), request.body.get("model"))
        lines = [_server_sent(event) for event in events]
        ending = ["data: [DONE]\n\n"] if api is _chat else []
        return self.answer(
            200, "text/event-stream", "".join(lines[:1] if is_cut else lines + ending), self.model.headers
        )

    def answer(self, status, kind, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def model_server():
    model = Model()
    with serving(type("Handler", (ModelHandler,), {"model": model})) as model.url:
        yield model
