"""Real Ollama and llama.cpp servers on loopback ports of their own, serving the tiny model."""

import hashlib
import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib import request

from tests.support.waiting import missing, until

_TOOLS = Path(__file__).parents[2] / ".test-tools"
_MESSAGES = "{{ range .Messages }}{{ .Role }}: {{ .Content }}\n%s{{ end }}assistant:"
_CALLS = '{{ range .ToolCalls }}<tool_call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
_CALLS += "</tool_call>{{ end }}"
_TOOL_LIST = "{{ if .Tools }}tools: {{ .Tools }}\n{{ end }}"
_THOUGHTS = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"

# Ollama tells what a model can do from what its template uses.
WITHOUT_TOOLS = _MESSAGES % ""
WITH_TOOLS = _TOOL_LIST + _MESSAGES % _CALLS
WITH_THINKING = _TOOL_LIST + _MESSAGES % (_THOUGHTS + _CALLS) + " think={{ .Think }} level={{ .ThinkLevel }};"


@dataclass(frozen=True)
class Server:
    url: str
    log: Path

    def send(self, path, data=None):
        data = json.dumps(data).encode() if isinstance(data, dict) else data
        with request.build_opener(request.ProxyHandler({})).open(self.url + path, data, timeout=60) as reply:
            return reply.read().decode()


@dataclass(frozen=True)
class Ollama(Server):
    digest: str

    def create(self, name, template=WITH_TOOLS, **parameters):
        files, parameters = {"tiny.gguf": self.digest}, {"num_thread": 1, **parameters}
        model = {"model": name, "files": files, "template": template, "parameters": parameters, "stream": False}
        assert "success" in self.send("/api/create", model)

    def prompts(self):
        """Each prompt as the model was given it, in the log's quoting."""
        return re.findall(r'msg="completion request" prompt="(.*)', self.log.read_text())


@contextmanager
def ollama(folder, model_file, **settings):
    env = {"OLLAMA_HOST": "127.0.0.1:0", "OLLAMA_NO_CLOUD": "1", "OLLAMA_DEBUG": "2", **settings}
    with _started(folder, "ollama", ["ollama", "serve"], env, r"Listening on (127\.0\.0\.1:\d+)") as (url, log):
        data = model_file.read_bytes()
        server = Ollama(url, log, f"sha256:{hashlib.sha256(data).hexdigest()}")
        server.send(f"/api/blobs/{server.digest}", data)
        yield server


@contextmanager
def llama_cpp(folder, model_file, *options):
    argv = ["llama-server", "--model", model_file, "--host", "127.0.0.1", "--port", "0", "--offline"]
    argv += ["--threads", "1", "--parallel", "1", *options]
    env = {"LLAMA_SERVER_SLOTS_DEBUG": "1"}  # So that /slots shows the prompt.
    with _started(folder, "llama-cpp", argv, env, r"server is listening on http://(127\.0\.0\.1:\d+)") as (url, log):
        yield Server(url, log)


@contextmanager
def _started(folder, tool, argv, env, listening):
    program = _TOOLS / tool / "bin" / argv[0]
    if not program.exists():
        missing(f"{argv[0]} is not installed; run scripts/install-test-tools {tool}")
    home = folder / tool
    home.mkdir()
    log = home / "log"
    with log.open("w") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        env = {"HOME": str(home), "TMPDIR": str(home), **env}
        process = subprocess.Popen([program, *argv[1:]], cwd=home, env=env, start_new_session=True, **streams)
    try:
        until(lambda: re.search(listening, log.read_text()) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield f"http://{re.search(listening, log.read_text())[1]}", log
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
