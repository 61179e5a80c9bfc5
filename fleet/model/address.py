"""A repo's identity, from any of the ways that people write its URL."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from fleet.model.frozen import frozen

_SCHEMES = ("https", "http", "ssh", "git", "file")
_WEB_PAGES = {"-", "issues", "pulls", "pull", "tree", "blob", "commits", "actions", "wiki", "releases"}
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?P<authority>[^/]*)(?P<path>.*)")
_SCP = re.compile(r"(?P<authority>[^/:]+):(?P<path>.*)")
_AUTHORITY = re.compile(r"(?P<user>\w[\w.%+-]*@)?(?P<host>\w[\w.-]*|\[[0-9A-Fa-f:]+\])(?P<port>:[0-9]+)?")
_BARE_HOST = re.compile(r"(?i)(www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/")
_EXAMPLE = "Write it like https://github.com/org/repo.git, git@host:org/repo.git or /srv/git/org/repo.git."


@frozen
class Address:
    url: str
    """The URL that git is given."""
    name: str
    """`owner/name`: the last two parts, less `.git`."""
    host: str | None = None

    @property
    def site(self) -> str | None:
        """Where a forge that serves this URL has its web pages. It may sit below a path."""
        if self.url.startswith(("http://", "https://")):
            return re.sub(r"(?<=://)[^/]*@", "", self.url).rsplit("/", 2)[0] if self.url.count("/") >= 4 else None
        return self.host and f"https://{self.host}"


def slug(name: str) -> str:
    """A repo's folder in the workspace."""
    return name.replace("/", "__")


def parse_address(text: str, base: Path) -> Address:
    """Parse a git URL, or a path from `base`. Raises ValueError with the rest of a sentence about `text`."""
    text = text.strip()
    if not text or text.startswith("-") or not text.isprintable():
        raise ValueError(f"is not a git URL. {_EXAMPLE}")
    if _BARE_HOST.match(text):
        text = f"https://{text}"
    if url := _URL.fullmatch(text):
        scheme = url["scheme"].lower()
        if scheme not in _SCHEMES:
            raise ValueError(f"has a scheme that is not supported. Use {', '.join(_SCHEMES)} or a path.")
        if scheme == "file":
            if url["authority"] not in ("", "localhost"):
                raise ValueError("lacks a slash. Write it like file:///srv/git/org/repo.git.")
            path = url["path"].rstrip("/")
            return Address(f"file://{path}", _name(os.path.normpath(unquote(path)).split("/")))
        return _remote(f"{scheme}://", url["authority"], "/", url["path"])
    if scp := _SCP.fullmatch(text):
        if scp["authority"].lower() in _SCHEMES:
            raise ValueError(f"lacks a slash. {_EXAMPLE}")
        return _remote("", scp["authority"], ":/" if scp["path"].startswith("/") else ":", scp["path"])
    if re.match(r"\w+@[\w.-]+/", text):
        raise ValueError(f"lacks the colon after its host. {_EXAMPLE}")
    path = str(absolute(text, base))
    return Address(path, _name(path.split("/")))


def absolute(path: str | Path, base: Path) -> Path:
    """An absolute path, with `~` expanded, `..` folded, and symbolic links left as the user wrote them."""
    # Path.expanduser raises for an unknown user, where a shell keeps the text.
    return Path(os.path.normpath(base / os.path.expanduser(path)))  # noqa: PTH111


def _remote(prefix: str, authority: str, separator: str, path: str) -> Address:
    server = _AUTHORITY.fullmatch(authority)
    parts = [part for part in re.split("[?#]", path)[0].split("/") if part]
    if not server or not parts or re.search(r"[\s:\\]", path) or {".", ".."} & set(parts):
        raise ValueError(f"is not a git URL. {_EXAMPLE}")
    host = server["host"].lower()
    if host in ("github.com", "www.github.com"):
        host, parts = "github.com", parts[:2]
        if len(parts) < 2 or parts[1] == ".git":
            raise ValueError(f"names an owner but no repository. {_EXAMPLE}")
    elif prefix.startswith("http") and not parts[-1].lower().endswith(".git"):
        # A page pasted from the browser. The first two parts are never one: a repo may be called "issues".
        parts = parts[: next((i for i in range(2, len(parts)) if parts[i].lower() in _WEB_PAGES), None)]
    if parts[-1].lower().endswith(".git"):
        parts[-1] = parts[-1][:-4] + ".git"
    url = f"{prefix}{server['user'] or ''}{host}{server['port'] or ''}{separator}{'/'.join(parts)}"
    return Address(url, _name([host, *map(unquote, parts)]), host)


def _name(parts: list[str]) -> str:
    *folders, last = [part for part in parts if part not in ("", ".git")] or [""]
    names = [re.sub(r"[^\w.-]+", "-", part.lstrip("~")) for part in (*folders[-1:], last)]
    names[-1] = re.sub(r"(?i)\.git$", "", names[-1])
    if len(names) < 2 or not all(name.strip(".") and len(name.encode()) <= 100 for name in names):
        raise ValueError(f"does not end in an owner and a name. {_EXAMPLE}")
    return "/".join(names)
