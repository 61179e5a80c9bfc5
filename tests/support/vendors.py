"""A proxy on loopback that plays the model vendors: it answers for every HTTPS host itself, and connects to none."""

import base64
import json
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.support.model_server import Model, ModelHandler
from tests.support.servers import serving

_HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com"),
    *("openrouter.ai", "models.example"),
)
_ACCOUNT = {"id": "decoy", "workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT"}
_PREFIXES = {"/backend-api/codex/": "/v1/", "/api/v1/": "/v1/"}


def access_token(name, lifetime):
    """A decoy token in the form of a JWT, from which Codex reads the expiry and the account."""
    account = {"chatgpt_account_id": "decoy", "chatgpt_plan_type": "plus"}
    claims = {"exp": int(time.time() + lifetime), "https://api.openai.com/auth": account}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims))
    return ".".join([*(part.rstrip("=") for part in parts), name])


class Vendors(Model):
    def __init__(self):
        super().__init__()
        self.env = {}
        """The variables that make a program use this proxy and trust its certificate."""
        self.hosts = set()
        self.refreshes = []
        """The body of each request for a new token."""

    def refresh(self, body):
        self.refreshes.append(body)
        number = len(self.refreshes)
        token = access_token(f"access-{number}", 86400)
        tokens = {"access_token": token, "id_token": token, "refresh_token": f"refresh-{number}"}
        return {**tokens, "expires_in": 86400, "scope": "user:inference"}


class _Handler(ModelHandler, BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    model: Vendors
    tls: ssl.SSLContext

    def do_CONNECT(self):
        self.model.hosts.add(self.path.removesuffix(":443"))
        self.send_response(200)
        self.end_headers()
        with suppress(OSError), self.tls.wrap_socket(self.connection, server_side=True) as connection:
            type(self)(connection, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        if self.path.endswith("/accounts/check"):
            return self.answer(200, "application/json", json.dumps({"accounts": [_ACCOUNT]}))
        if "placeholder" in str(self.headers):
            return self.answer(401, "application/json", "{}")
        # Codex takes 426 as the signal to give up on WebSockets at once.
        return self.answer(426 if self.headers["Upgrade"] else 404, "application/json", "{}")

    def do_POST(self):
        if self.path.endswith("/oauth/token"):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            return self.answer(200, "application/json", json.dumps(self.model.refresh(body)))
        for prefix, usual in _PREFIXES.items():
            self.path = self.path.replace(prefix, usual)
        return super().do_POST()


def _make_certificates(folder):
    """Make an authority and a certificate that it signed. Codex refuses a server's certificate that signs itself."""
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    authority = ["-subj", "/CN=Test authority", "-keyout", "authority.key", "-out", "authority.pem"]
    authority += ["-addext", "keyUsage=critical,keyCertSign"]
    server = ["-subj", "/CN=Vendors", "-keyout", "server.key", "-out", "server.pem"]
    server += ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=critical,CA:FALSE"]
    server += ["-addext", f"subjectAltName={','.join(f'DNS:{host}' for host in _HOSTS)}"]
    folder.mkdir(parents=True)
    for arguments in (authority, server):
        subprocess.run([*new, *arguments], cwd=folder, check=True, capture_output=True)


@contextmanager
def vendor_proxy(folder):
    _make_certificates(folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem", folder / "server.key")
    vendors = Vendors()
    with serving(type("Handler", (_Handler,), {"model": vendors, "tls": tls})) as vendors.url:
        vendors.env = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(folder / "authority.pem"))
        vendors.env |= dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), vendors.url)
        yield vendors
