"""A repo's identity, from any of the ways that people write its URL."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from fleet.model.frozen import frozen

_LONGEST = 4096
_SCHEMES = ("https", "http", "ssh", "git", "file")
# Each matches the end of a page's path, from just after the repo's name.
_PAGE = (
    r"(issues|pulls?|tree|blob|commits|actions|wiki|releases)(/.*)?"
    r"|(src|raw|media|blame)/(branch|tag|commit)/.+|commit/[0-9a-f]{7,64}(/.*)?|(pull-requests|merge_requests)/\d+(/.*)?"
)
_PAGE_OR_REPO = (
    r"(src|raw|blame|commit|compare|branches|tags|labels|milestones?|projects|packages|activity|settings|forks|stars"
    r"|discussions|security|pull-requests|merge_requests)(/.*)?"
)
"""These could also be a repo in a group of groups, so a URL in a config file keeps them."""
_BITBUCKET_SERVER_PAGE = r"(.*/)?(projects|users)/([^/]+)/repos/([^/]+)(/.*)?"
_FLAT_HOSTS = ("github.com", "codeberg.org", "gitea.com", "bitbucket.org", "git.sr.ht")
"""On these, a repo's path is only ever its owner and its name."""
_URL = r"(?P<scheme>[A-Za-z][\w+.-]*)://(?P<authority>[^/]*)(?P<path>.*)"
_SCP = r"(?P<authority>[^/:]+):(?P<path>.*)"
_AUTHORITY = r"(?P<user>\w[\w.%+-]*@)?(?P<host>\w[\w.-]*|\[[0-9A-Fa-f:]+\])(?P<port>:[0-9]+)?"
_BARE_HOST = r"(?i)(www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/"
_SHORT_NAME = rf"(?a)(?P<name>\w[\w-]{{0,99}}/[\w.-]{{1,104}})(/({_PAGE}))?"
_EXAMPLE = "Write it like https://github.com/org/repo.git, git@host:org/repo.git or /srv/git/org/repo.git."


@frozen
class Address:
    url: str
    """The URL that git is given."""
    name: str
    """`owner/name`: the last two parts, less `.git`."""
    host: str | None = None
    groups: tuple[str, ...] = ()
    """The parts of its path on the host that come before `name`."""

    @property
    def path(self) -> str:
        return "/".join((*self.groups, self.name))

    @property
    def site(self) -> str | None:
        """Where a forge that serves this URL has its web pages. It may sit below a path."""
        if self.url.startswith(("http://", "https://")):
            return re.sub(r"(?<=://)[^/]*@", "", self.url).rsplit("/", 2)[0] if self.url.count("/") >= 4 else None
        return self.host and f"https://{self.host}"


def slug(name: str) -> str:
    """A repo's name as the name of one file or folder."""
    return name.replace("/", "__")


def parse_address(text: str, base: Path, *, may_be_page: bool = False) -> Address:
    """Parse a git URL, or a path from `base`. Raises ValueError with the rest of a sentence about `text`.

    A forge's page gives its repo. With `may_be_page`, so does an address that could be either.
    """
    text = text.strip()
    if not 0 < len(text) <= _LONGEST or text.startswith("-") or not text.isprintable():
        raise ValueError(f"is not a git URL. {_EXAMPLE}")
    if re.match(_BARE_HOST, text):
        text = f"https://{text}"
    if url := re.fullmatch(_URL, text):
        scheme = url["scheme"].lower()
        if scheme not in _SCHEMES:
            raise ValueError(f"has a scheme that is not supported. Use {', '.join(_SCHEMES)} or a path.")
        if scheme == "file":
            if url["authority"] not in ("", "localhost"):
                raise ValueError("lacks a slash. Write it like file:///srv/git/org/repo.git.")
            path = url["path"].rstrip("/")
            return Address(f"file://{path}", _name(os.path.normpath(unquote(path)).split("/")))
        return _remote(f"{scheme}://", url["authority"], "/", url["path"], may_be_page)
    if scp := re.fullmatch(_SCP, text):
        if scp["authority"].lower() in _SCHEMES:
            raise ValueError(f"lacks a slash. {_EXAMPLE}")
        return _remote("", scp["authority"], ":/" if scp["path"].startswith("/") else ":", scp["path"])
    if re.match(r"\w+@[\w.-]+/", text):
        raise ValueError(f"lacks the colon after its host. {_EXAMPLE}")
    path = str(absolute(text, base))
    return Address(path, _name(path.split("/")))


def expand_short_name(text: str, base: Path) -> str:
    """The URL on github.com that a typed `owner/name`, or a page below it, stands for. A path that exists stays."""
    short = re.fullmatch(_SHORT_NAME, text)
    if not short or (base / short["name"]).exists():
        return text
    return f"https://github.com/{short['name'].removesuffix('.git')}.git"


def absolute(path: str | Path, base: Path) -> Path:
    """An absolute path, with `~` expanded, `..` folded, and symbolic links left as the user wrote them."""
    # Path.expanduser raises for an unknown user, where a shell keeps the text.
    return Path(os.path.normpath(base / os.path.expanduser(path)))  # noqa: PTH111


def _remote(prefix: str, authority: str, separator: str, path: str, may_be_page: bool = False) -> Address:
    server = re.fullmatch(_AUTHORITY, authority)
    parts = [part for part in re.split("[?#]", path)[0].split("/") if part]
    if server and prefix.startswith("http"):
        parts = _without_page(server["host"].lower().removeprefix("www."), parts, may_be_page)
    if not server or not parts or re.search(r"[\s\\]", path) or ":" in "".join(parts) or {".", ".."} & set(parts):
        raise ValueError(f"is not a git URL. {_EXAMPLE}")
    host = server["host"].lower()
    if host in ("github.com", "www.github.com"):
        host, parts = "github.com", parts[:2]
        if len(parts) < 2 or parts[1] == ".git":
            raise ValueError(f"names an owner but no repository. {_EXAMPLE}")
    if parts[-1].lower().endswith(".git"):
        parts[-1] = parts[-1][:-4] + ".git"
    url = f"{prefix}{server['user'] or ''}{host}{server['port'] or ''}{separator}{'/'.join(parts)}"
    parts = [unquote(part) for part in parts if part != ".git"]
    return Address(url, _name([host, *parts]), host, tuple(map(_safe, parts[:-2])))


def _without_page(host: str, parts: list[str], may_be_page: bool) -> list[str]:
    """The path of the repo that a page belongs to. Its first two parts are never a page: a repo may be "issues"."""
    if host in _FLAT_HOSTS:
        return parts[:2]
    if "-" in parts[2:]:  # GitLab's mark.
        *groups, name = parts = parts[: parts.index("-", 2)]
        # Read again without the mark, a name such as "wiki" would pass for a page.
        return parts if _without_page(host, parts, may_be_page=False) == parts else [*groups, f"{name}.git"]
    if "_git" in parts:  # Azure DevOps.
        return parts[: parts.index("_git") + 2]
    if not parts or parts[-1].lower().endswith(".git"):
        return parts
    if may_be_page and (found := re.fullmatch(_BITBUCKET_SERVER_PAGE, "/".join(parts))):
        return f"{found[1] or ''}scm/{'~' * (found[2] == 'users')}{found[3]}/{found[4]}.git".split("/")
    for start in range(2, len(parts)):
        rest = "/".join(parts[start:]).lower()
        if re.fullmatch(_PAGE, rest) or (may_be_page and "gitlab" not in host and re.fullmatch(_PAGE_OR_REPO, rest)):
            return parts[:start]
    return parts


def _name(parts: list[str]) -> str:
    *folders, last = [part for part in parts if part not in ("", ".git")] or [""]
    if last.endswith(" "):  # Its URL would lose the space when it is read again, and then name another repo.
        raise ValueError("has a name that ends in a space. Remove the space, or rename the folder.")
    names = [_safe(part) for part in (*folders[-1:], last)]
    names[-1] = re.sub(r"(?i)\.git$", "", names[-1])
    if len(names) < 2 or not all(name.strip(".") and len(name.encode()) <= 100 for name in names):
        raise ValueError(f"does not end in an owner and a name. {_EXAMPLE}")
    return "/".join(names)


def _safe(part: str) -> str:
    return re.sub(r"[^\w.-]+", "-", part.lstrip("~"))
