"""The names of files that usually hold secrets. Pure.

Names that are as often harmless, such as `.npmrc`, `.envrc`, `*.pem` and `*.key`, are judged by their content.
"""

import re

_NAMES = (
    r"\.env(?:[._-][^/]+)?|(?:secrets?|local|prod|production|staging)\.env|\.dev\.vars",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]+)?|ssh_host_\w+_key|[^/]+\.ppk|secring\.gpg|private-keys-v1\.d/[^/]+",
    r"[._]netrc|\.pgpass|pgpass\.conf|\.mylogin\.cnf|\.git-credentials|\.pypirc|\.htpasswd|\.vault-token|\.s3cfg",
    r"\.aws/credentials|\.kube/config|\.docker/config\.json|\.dockercfg|application_default_credentials\.json",
    r"\.gem/credentials|\.cargo/credentials(?:\.toml)?|\.config/gh/hosts\.yml|config/master\.key",
    r"\.claude/\.credentials\.json|\.codex/auth\.json|\.gemini/oauth_creds\.json|\.streamlit/secrets\.toml",
    r"credentials\.tfrc\.json|[^/]+\.tfstate(?:\.backup)?",
    r"[^/]+\.(?:p12|pfx|jks|jceks|keystore|kdbx|keytab|keychain(?:-db)?)",
)
_HARMLESS = (
    r"(?:^|[._-])(?:examples?|samples?|templates?|tmpl|tpl|dist|defaults?|schema)(?:$|[._-])",
    r"\.(?:enc|encrypted|vault|age|sops|j2|jinja2?|erb|in|md|py|[cm]?[jt]s)$",  # Encrypted, generated from, or code.
    r"^\.env\.(?:test|testing|ci)$",  # Frameworks tell people to commit these.
    r"^debug\.keystore$|truststore|[_-]pub$",
)


def is_secret_name(path: str) -> bool:
    """Whether a file at this path usually holds secrets, and is not a template for one."""
    path = path.lower()
    if not re.search(f"(?:^|/)(?:{'|'.join(_NAMES)})\\Z", path):
        return False
    return not re.search("|".join(_HARMLESS), path.rpartition("/")[2])
