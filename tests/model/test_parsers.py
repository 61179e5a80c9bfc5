from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.model.address import parse_address, slug
from fleet.model.text import first_few, one_line
from fleet.model.units import parse_duration, parse_size, show_duration

BASE = Path("/base/folder")


@pytest.mark.parametrize(
    ("text", "url", "name"),
    [
        ("https://github.com/org/api.git", None, "org/api"),
        ("git@github.com:org/api", None, "org/api"),
        ("ssh://git@github.com:22/org/api.git", None, "org/api"),
        (" HTTPS://WWW.GitHub.com/org/api.GIT/ ", "https://github.com/org/api.git", "org/api"),
        ("github.com/org/api/issues?q=is%3Aopen", "https://github.com/org/api", "org/api"),
        ("https://github.com/org/issues", None, "org/issues"),
        ("https://git.example.org/org/web/issues/12#c3", "https://git.example.org/org/web", "org/web"),
        ("https://gitlab.com/group/sub/web/-/issues", "https://gitlab.com/group/sub/web", "sub/web"),
        ("https://gitlab.com/group/sub/wiki.git", None, "sub/wiki"),
        ("https://someone@bitbucket.org/org/api.git", None, "org/api"),
        ("git://127.0.0.1:9418/api.git", None, "127.0.0.1/api"),
        ("host:/srv/org/api.git", None, "org/api"),
        ("file:///srv/org/api.git/", "file:///srv/org/api.git", "org/api"),
        ("../My Projects/api/.git", "/base/My Projects/api/.git", "My-Projects/api"),
        ("https://github.com/-rf/api", None, "-rf/api"),
    ],
)
def test_address(text, url, name):
    address = parse_address(text, BASE)
    assert (address.url, address.name) == (url or text, name)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "--upload-pack=evil",
        "ext::sh -c evil",
        "ssh://-oProxyCommand=evil/org/api",
        "ftp://host/org/api",
        "https://github.com/org",
        "https://github.com/../api",
        "https://github.com/org/.git",
        "https:/github.com/org/api",
        "git@github.com/org/api.git",
        "https://host/org/api\nmore",
        "/api.git",
    ],
)
def test_refused_address(text):
    with pytest.raises(ValueError, match=r"Write it like|Use https"):
        parse_address(text, BASE)


PIECES = st.sampled_from(
    ["https://", "ssh://", "git@", "host", ":", "/", "/", "..", ".git", "org", "-", "%2F", "~", " "]
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=10).map("".join))
@example("0 /")
def test_any_accepted_address_is_stable_and_names_one_folder_in_the_workspace(text):
    try:
        address = parse_address(text, BASE)
    except ValueError:
        return
    assert address.name.count("/") == 1
    assert (BASE / slug(address.name)).resolve().parent == BASE
    assert not address.url.startswith("-")
    assert parse_address(address.url, BASE).name == address.name


NAMES = st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,6}(\.js)?", fullmatch=True)
SERVERS = ["https://github.com/", "github.com/", "http://me@host:3000/", "ssh://git@[::1]:22/", "git://host/a/"]


@given(
    start=st.sampled_from([*SERVERS, "git@host:", "host:/srv/", "file:///srv/", "/srv/", "../"]),
    owner=NAMES,
    name=NAMES,
    end=st.sampled_from(["", "/", ".git", ".git/", ".GIT", "/.git"]),
)
def test_every_spelling_of_a_repo_gives_its_name(start, owner, name, end):
    address = parse_address(f"{start}{owner}/{name}{end}", BASE)
    assert address.name == f"{owner}/{name}"
    assert parse_address(address.url, BASE) == address


@given(NAMES, NAMES, st.sampled_from(["issues", "pulls", "tree/main", "blob/main/a.py", "-/issues/7"]), NAMES)
def test_a_pasted_page_gives_its_repo(owner, name, page, query):
    for repo in (f"https://github.com/{owner}/{name}", f"https://git.example.org/{owner}/{name}"):
        assert parse_address(f"{repo}/{page}?q={query}#top", BASE).url == repo


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("10 Min", 600), ("1h30m", 5400), ("0.5d", 43200)]
)
def test_duration(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5s", "22:00", "1h30", "1,5h", "inf", "5 parsecs"])
def test_refused_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@given(st.integers(0, 3600))
def test_shown_duration_reads_back(seconds):
    assert parse_duration(show_duration(seconds)) == seconds


UNITS = {"ms": 0.001, "s": 1, "SEC": 1, "m": 60, "minutes": 60, "h": 3600, "Hr": 3600, "d": 86400, "days": 86400}


@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(list(UNITS))), min_size=1, max_size=4),
    st.sampled_from(["", " "]),
)
def test_a_duration_is_the_sum_of_its_parts(parts, gap):
    text = gap.join(f"{tenths / 10}{gap}{unit}" for tenths, unit in parts)
    assert parse_duration(text) == pytest.approx(sum(tenths / 10 * UNITS[unit] for tenths, unit in parts))


@given(st.lists(st.sampled_from([*"019.-+e_ smhd", "9" * 12, "nan", "inf", "\u0663"]), max_size=8).map("".join))
def test_any_text_is_a_finite_duration_or_is_refused_with_an_example(text):
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        assert "like 90s" in str(error)  # noqa: PT017
    else:
        assert 0 <= seconds < float("inf")


@given(st.floats(0, 365 * 86400))
def test_shown_duration_is_close_however_long(seconds):
    assert parse_duration(show_duration(seconds)) == pytest.approx(seconds, abs=0.5, rel=1 / 24)


def test_size():
    assert [parse_size(text) for text in ("4096", "50MB", "1.5 gb", "2KiB")] == [4096, 50 * 10**6, 15 * 10**8, 2048]


@given(st.text(st.characters(max_codepoint=0x100)))
def test_one_line_holds_no_control_character(text):
    assert not any(ord(character) < 32 or 127 <= ord(character) < 160 for character in one_line(text))


@pytest.mark.parametrize(
    ("page", "url"),
    [
        ("https://git.example.org/o/n/src/branch/main", "https://git.example.org/o/n"),
        ("https://git.example.org/gitea/o/n/src/commit/0a1b2c3/a:b.py#L3", "https://git.example.org/gitea/o/n"),
        ("https://git.example.org/o/n/commit/0a1b2c3d", "https://git.example.org/o/n"),
        ("https://codeberg.org/o/n/activity", "https://codeberg.org/o/n"),
        ("https://github.com/o/n/compare/main...them:fix", "https://github.com/o/n"),
        ("bitbucket.org/o/n/src/master/", "https://bitbucket.org/o/n"),
        ("https://git.sr.ht/~o/n/log/master", "https://git.sr.ht/~o/n"),
        ("https://gitlab.com/g/sub/wiki/-/merge_requests/3/diffs", "https://gitlab.com/g/sub/wiki.git"),
        ("https://dev.azure.com/o/p/_git/n/pullrequest/5", "https://dev.azure.com/o/p/_git/n"),
    ],
)
def test_a_page_of_any_common_forge_gives_its_repo(page, url):
    assert parse_address(page, Path("/")).url == parse_address(url, Path("/")).url == url


@pytest.mark.parametrize(
    ("page", "url"),
    [
        ("https://git.example.org/o/n/settings/hooks", "https://git.example.org/o/n"),
        ("https://git.example.org/o/n/tags", "https://git.example.org/o/n"),
        ("https://git.example.org/projects/P/repos/n/browse/src", "https://git.example.org/scm/P/n.git"),
        ("https://git.example.org/g/sub/tags.git", "https://git.example.org/g/sub/tags.git"),
        ("https://gitlab.example.org/g/sub/packages", "https://gitlab.example.org/g/sub/packages"),
    ],
)
def test_what_could_be_a_page_or_a_repo_is_a_page_only_when_it_is_pasted(page, url):
    assert parse_address(page, Path("/")).url == page
    assert parse_address(page, Path("/"), may_be_page=True).url == url


def test_a_long_list_is_cut_and_says_how_many_are_left():
    assert first_few(["a", "b"], 2) == "a, b"
    assert first_few(["a", "b", "c"], 2, separator="; ") == "a; b and 1 more"
    assert first_few(["a", "b", "c"], 2, total=1500) == "a, b and 1,498 more"
