"""Asks a profile's server about its model. It sends the model no prompt, but makes Ollama load it.

A worker runs this as a program, since an HTTP client would stay in its memory for the whole run:
`python -P -m fleet.worker.preflight.server_probe SECONDS [sandboxed]`, with the profile on stdin.
The answer comes on stdout.
"""

import os
import re
import ssl
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from urllib.parse import quote, urlsplit

import httpx2
from socksio import SOCKSError

from fleet.harness.endpoint import PLACEHOLDER_KEY, bare_model, is_cloud_model, server_keys, server_root
from fleet.harness.events import JsonValue, parse, shorten
from fleet.model import codec
from fleet.model.errors import FleetError
from fleet.model.settings import Profile
from fleet.worker.preflight.agent_proxy import AgentProxy, agent_proxy
from fleet.worker.preflight.served_model import ServedModel, ServerKind

_TIMEOUT = 10.0
_LONGEST_REPLY = 16_000_000
_OLLAMAS_GREETING = b"Ollama is running"
_PROXYS_FAILURES = (407, 502, 503, 504)


class _Server:
    def __init__(self, profile: Profile, env: Mapping[str, str], proxy: AgentProxy | None) -> None:
        self._proxy = proxy and proxy.address
        self.url = server_root(profile.base_url or "")
        key = next(filter(None, map(env.get, server_keys(profile.harness))), PLACEHOLDER_KEY)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    @cached_property
    def _client(self) -> httpx2.Client:
        """It follows no redirect, which would take the key to another host, and keeps no connection open."""
        proxy = None
        if address := self._proxy:
            login = address.login and (address.login[0].decode(), address.login[1].decode())
            proxy = httpx2.Proxy(f"{address.scheme}://{address}", auth=login)
        # Plain HTTP has no use for certificates, and loading them takes longer than all the requests.
        verify = urlsplit(self.url).scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        transport = httpx2.HTTPTransport(verify=verify, limits=httpx2.Limits(max_keepalive_connections=0), proxy=proxy)
        return httpx2.Client(headers=self._headers, transport=transport)

    def send(self, path: str, body: object = None, timeout: float = _TIMEOUT) -> tuple[int, bytes]:
        method, text = "GET" if body is None else "POST", bytearray()
        with self._client.stream(method, self.url + path, json=body, timeout=timeout) as reply:
            for chunk in reply.iter_bytes():
                text += chunk
                if len(text) >= _LONGEST_REPLY:
                    break
        return reply.status_code, bytes(text)

    def ask(self, path: str, body: object = None, timeout: float = _TIMEOUT) -> tuple[int, JsonValue]:
        status, text = self.send(path, body, timeout)
        return status, parse(text)


def probe(profile: Profile, env: Mapping[str, str], load_timeout: float, *, is_sandboxed: bool = False) -> ServedModel:
    """Describe the profile's model as its server gives it. `env` holds the variables that the agent gets."""
    url, model, is_ollama, proxy = server_root(profile.base_url or ""), bare_model(profile) or "", False, None
    try:
        proxy = agent_proxy(profile, env, is_sandboxed=is_sandboxed)
        server = _Server(profile, env, proxy)
        status, greeting = server.send("/")
        if is_ollama := greeting.strip() == _OLLAMAS_GREETING:
            return _ollama(server, model, load_timeout)
        if proxy and status in _PROXYS_FAILURES:
            return ServedModel(doubt=_proxy_failure(proxy, url, f"it answers with status {status}"))
        return _other(server, model)
    except FleetError as error:
        return ServedModel(doubt=str(error))
    except (ValueError, httpx2.InvalidURL, httpx2.LocalProtocolError):  # Its text would quote the key.
        return ServedModel(doubt=f"no request could be sent to {url}. Check the address, and the key in pass_env.")
    except (OSError, httpx2.HTTPError, SOCKSError) as error:
        if _was_refused(error):
            dead_server = f"nothing listens at {url}. Start the server, or correct `base_url`."
            return ServedModel(problem=_proxy_failure(proxy, url, "nothing listens there") if proxy else dead_server)
        cause = shorten(str(error), 200).rstrip(".")
        if is_ollama:
            remedy = f"It may still be loading {model}: see `ollama ps` and its log."
            return ServedModel(ServerKind.OLLAMA, problem=f"{url} did not answer: {cause}. {remedy}")
        silent_server = f"{url} did not answer: {cause}. Check the server, and `base_url`."
        return ServedModel(doubt=_proxy_failure(proxy, url, cause) if proxy else silent_server)


def _proxy_failure(proxy: AgentProxy, url: str, cause: str) -> str:
    return (
        f"the proxy {proxy.address}, which {proxy.variable} names, does not lead to {url}: {cause}. "
        f"Check the proxy, or add {urlsplit(url).hostname} to NO_PROXY."
    )


def _was_refused(error: BaseException) -> bool:
    cause = error.__cause__ or error.__context__
    return isinstance(error, ConnectionRefusedError) or (cause is not None and _was_refused(cause))


def _ollama(server: _Server, model: str, load_timeout: float) -> ServedModel:
    status, shown = server.ask("/api/show", {"model": model})
    served = ServedModel(ServerKind.OLLAMA, is_remote=is_cloud_model(model) or bool(shown["remote_host"]))
    if status == 404 and shown["error"]:
        return replace(served, problem=f"Ollama at {server.url} has no model {model}. Run `ollama pull {model}`.")
    if status != 200:  # Such as a proxy in front that lets only the harness's API through.
        return replace(served, doubt=f"{_failure(f'describe {model}', status, shown)} Try `ollama show {model}`.")
    info, capabilities = shown["model_info"], [each.text for each in shown["capabilities"]]
    if capabilities and "tools" not in capabilities:
        return replace(served, problem=f"{model} cannot call tools in Ollama. Choose a model that can.")
    longest = _tokens(info[f"{info['general.architecture'].text}.context_length"])
    served = replace(served, longest_context=longest, can_think="thinking" in capabilities if capabilities else None)
    if served.is_remote:
        return replace(served, context=longest)
    # Only a loaded model shows its context, and another client may have loaded it with a size of its own.
    # The second try is for a server that is set to unload a model as soon as it is idle.
    for stay in ({}, {"keep_alive": "10s"}):
        status, loaded = server.ask("/api/generate", {"model": model, "stream": False, **stay}, load_timeout)
        if status >= 500:
            return replace(served, problem=f"{_failure(f'load {model}', status, loaded)} See Ollama's log.")
        if context := _loaded_context(server, model, _weights(shown)):
            return replace(served, context=min(context, longest or context))
    return served


def _loaded_context(server: _Server, model: str, weights: list[str]) -> int | None:
    """The context of the model's runner, or the smallest if several could be its own.

    Models with the same weights share a runner, which Ollama lists under the name that loaded it first.
    """

    def serves_model(name: str) -> bool:
        if _full_name(name) == _full_name(model):
            return True
        return bool(weights) and _weights(server.ask("/api/show", {"model": name})[1]) == weights

    runners = [each for each in server.ask("/api/ps")[1]["models"] if serves_model(each["name"].text)]
    return min(filter(None, (_tokens(each["context_length"]) for each in runners)), default=None)


def _weights(shown: JsonValue) -> list[str]:
    """The digest of the file that holds a model's weights, in a list that is empty if Ollama does not show it."""
    return re.findall(r"(?m)^FROM .*sha256[-:](\w+)", shown["modelfile"].text)[:1]


def _other(server: _Server, model: str) -> ServedModel:
    # The name matters only to a llama.cpp that serves several models.
    properties = server.ask(f"/props?model={quote(model, safe='')}")[1]
    status, listing = server.ask("/v1/models")
    models = {each["id"].text: each for each in listing["data"]}
    if context := _tokens(properties["default_generation_settings"]["n_ctx"]):
        if _drops_tools(server, model):
            problem = f"llama.cpp leaves the tools out of the prompt for {model}."
            remedy = "Choose a model that can call tools, or give it a `--chat-template-file` that shows them."
            return ServedModel(ServerKind.LLAMA_CPP, problem=f"{problem} {remedy}")
        entry = models.get(properties["model_alias"].text, JsonValue())
        return ServedModel(ServerKind.LLAMA_CPP, context=context, longest_context=_tokens(entry["meta"]["n_ctx_train"]))
    if status in (401, 403) or any(properties["error"]["code"].number == code for code in (401, 403)):
        return ServedModel(doubt=f"{server.url} refuses the key. Name a valid one in the profile's pass_env.")
    if models and model not in models:
        listed = shorten(", ".join(models), 200)
        return ServedModel(doubt=f"{server.url} does not list {model}, but only {listed}. Check the profile's `model`.")
    return ServedModel()


def _drops_tools(server: _Server, model: str) -> bool:
    """Whether llama.cpp's chat template has no place for tools. It accepts such a request all the same."""
    name = "fleet_probe"
    tool = {"name": name, "description": "A test", "parameters": {"type": "object", "properties": {}}}
    chat = {"messages": [{"role": "user", "content": "Hello"}], "tools": [{"type": "function", "function": tool}]}
    prompt = server.ask("/apply-template", {"model": model, **chat})[1]["prompt"].text
    return bool(prompt) and name not in prompt


def _full_name(model: str) -> str:
    name = model.lower().removesuffix(":local").removeprefix("registry.ollama.ai/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _failure(action: str, status: int, reply: JsonValue) -> str:
    return f"Ollama could not {action}: {shorten(reply['error'].text, 200).rstrip('.') or f'status {status}'}."


def _tokens(value: JsonValue) -> int | None:
    return int(value.number or 0) or None


if __name__ == "__main__":
    asked = codec.loads(Profile, sys.stdin.read())
    print(codec.dumps(probe(asked, os.environ, float(sys.argv[1]), is_sandboxed="sandboxed" in sys.argv[2:])))
