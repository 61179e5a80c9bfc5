import codecs

import pytest

from fleet.config.changes import FLEET_KEYS, REPO_KEYS, Changes
from fleet.config.edit import ChangedMeanwhileError, Draft
from fleet.config.posted import Merge, as_json
from fleet.config.schema import FleetFile, RepoEntry
from fleet.model.errors import ConfigError, UsageError

API, WEB, NEW = (f"https://github.com/org/{name}" for name in ("api", "web", "new"))
FILE = """\
# Ours.
version: 1
parallel_repos:   2    # It is a small machine.
label: 'go'
verify: |
  make test

# Busiest first.
repos:
- url: git@github.com:Org/API.git   # By ssh.
  enabled: yes
  setup: [npm,   ci]

# Paused.
- {url: "https://github.com/org/web.git", enabled: false}
model_profiles:
      mine: {command: [agent], pass_env: [KEY]}
"""


@pytest.fixture
def post(tmp_path):
    """The file after a post, or the fields that were refused."""

    def post(before, posted):
        path = tmp_path / "fleet.yml"
        path.write_bytes(before.encode() if isinstance(before, str) else before)
        draft = Draft(path, "")
        changes = Changes(draft.data, tmp_path)
        merge = Merge(changes)
        merge.apply(posted(as_json(draft.data)) if callable(posted) else posted)
        if merge.refused:
            return list(merge.refused)
        draft.data = changes.data
        draft.save()
        return path.read_bytes().decode() if isinstance(before, str) else path.read_bytes()

    return post


@pytest.mark.parametrize(
    ("posted", "old", "new"),
    [
        (lambda config: config, "", ""),
        ({"repos": [{"url": WEB}, {"url": API, "enabled": True}]}, "", ""),
        ({"repos": [{"url": API, "enabled": False}, WEB]}, "enabled: yes", "enabled: false"),
        ({"repos": [API, {"url": WEB, "enabled": True}]}, "enabled: false", "enabled: true"),
        ({"repos": []}, "enabled: yes", "enabled: false"),
        ({"repos": [NEW, API]}, "false}\n", f"false}}\n- url: {NEW}\n"),
        ({"parallel_repos": 12}, "   2 ", "   12 "),
        ({"parallel_repos": None}, "parallel_repos:   2    #", "#"),
        ({"label": "it's"}, "'go'", "'it''s'"),
        ({"label": None}, "label: 'go'\n", ""),
        ({"workspace": "a: #b"}, "verify:", 'workspace: "a: #b"\nverify:'),
    ],
)
def test_save_changes_only_what_was_asked(post, posted, old, new):
    assert post(FILE, posted) == FILE.replace(old, new)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("repos:\n  - url: A # a\n\n# end\n", "repos:\n  - url: A # a\n    enabled: false\n  - url: N\n\n# end\n"),
        ("repos:\n -   url: A", "repos:\n -   url: A\n     enabled: false\n - url: N"),
        ("repos:\n- A # a\n", "repos:\n- {url: A, enabled: false} # a\n- url: N\n"),
        ("repos:\n- 'A'\n", "repos:\n- {url: 'A', enabled: false}\n- url: N\n"),
        ("repos:\n-\n  url: A\n  enabled:\n", "repos:\n-\n  url: A\n  enabled: false\n- url: N\n"),
        ("repos: [{url: A},]\n", "repos: [{url: A, enabled: false}, {url: N},]\n"),
        ('{"repos": ["A"]}', '{"repos": [{url: "A", enabled: false}, {url: N}]}'),
        ("label: x\n\n", "label: x\n\nrepos:\n  - url: A\n    enabled: false\n  - url: N\n"),
        ("repos: [] # none\n", "repos: # none\n  - url: A\n    enabled: false\n  - url: N\n"),
        ("repos:\nlabel: x\n", "repos:\n  - url: A\n    enabled: false\n  - url: N\nlabel: x\n"),
        ("---\nlabel: x\n...\n", "---\nlabel: x\nrepos:\n  - url: A\n    enabled: false\n  - url: N\n...\n"),
        (
            "repos:\n- <<: {enabled: on}\n  url: A\n",
            "repos:\n- <<: {enabled: on}\n  url: A\n  enabled: false\n- url: N\n",
        ),
    ],
)
def test_every_layout_of_repos_is_kept(post, before, after):
    before, after = (text.replace("A", API).replace("N", NEW) for text in (before, after))
    assert post(before, {"repos": [{"url": API, "enabled": False}, NEW]}) == after


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "cp1252")],
)
def test_encoding_and_line_ends_are_kept(post, mark, encoding, newline):
    def saved(text):
        return mark + text.replace("\n", newline).encode(encoding)

    posted = {"label": "prêt", "max_attempts": 2}
    assert post(saved("# é\nlabel:\xa0café # é\n"), posted) == saved("# é\nlabel:\xa0prêt # é\nmax_attempts: 2\n")


def test_keys_outside_the_allow_list_are_refused(post):
    closed = sorted(FleetFile.model_fields.keys() - {*FLEET_KEYS, "repos"})
    assert {"setup", "verify", "model_profiles", "sync", "api_url", "tracker", "routing", "agents"} <= set(closed)
    assert post(FILE, dict.fromkeys([*closed, "<<"], "x")) == [*closed, "<<"]
    assert post(FILE, {"verify": None}) == ["verify"]
    closed = sorted(RepoEntry.model_fields.keys() - {*REPO_KEYS, "url"})
    assert {"setup", "verify", "api_url", "tracker", "branch"} <= set(closed)
    for url in (API, NEW):
        assert post(FILE, {"repos": [{"url": url, **dict.fromkeys(closed, "x")}]}) == [f"repos[0].{k}" for k in closed]


@pytest.mark.parametrize(
    ("before", "posted", "field"),
    [
        (FILE, {"label": "x\nverify: y"}, "label"),
        (FILE, {"workspace": {"verify": "y"}}, "workspace"),
        (FILE, {"repos": "x"}, "repos"),
        (FILE, {"repos": [7]}, "repos[0].url"),
        (FILE, {"repos": [API, f"{API}.git"]}, "repos[1].url"),
        (FILE, {"repos": ["https://b.test/org/api"]}, "repos[0].url"),
        ("tracker: gitea\n", {"repos": ["https://b.test/org/api"]}, "repos[0].url"),
        (f"tracker: github\nrepos: [{API}]\n", {"repos": [NEW, "git@b.test:org/web"]}, "repos[1].url"),
        ("tracker: giteaa\n", {"repos": ["https://b.test/org/api"]}, "repos[0].url"),
        ("label: x\n", {"repos": ["https://github.com:8443/org/api"]}, "repos[0].url"),
        ("label: x\n", {"repos": ["http://gitlab.com/org/api"]}, "repos[0].url"),
        *(
            (
                f"tracker: gitea\nrepos: [{{url: 'https://b.test/org/api', {own}}}]\n",
                {"repos": ["https://b.test/org/new"]},
                "repos[0].url",
            )
            for own in ("tracker: local", "tracker: gitlab", "api_url: 'https://a.test'")
        ),
    ],
)
def test_misshapen_values_and_new_homes_for_a_token_are_refused(post, before, posted, field):
    assert post(before, posted) == [field]


@pytest.mark.parametrize(
    ("before", "url"),
    [
        ("label: x\n", "https://b.test/org/new"),
        ("label: x\n", "https://gitlab.com/org/group/new"),
        ("tracker: github\n", "git@github.com:org/new"),
        ("tracker: gitea\napi_url: https://a.test\n", "https://b.test/org/new"),
        ("tracker: gitlab\nrepos:\n- https://b.test/org/api\n", "https://b.test/other/group/new"),
    ],
)
def test_new_repo_is_taken_if_no_token_goes_anywhere_new(post, before, url):
    assert post(before, {"repos": [url]}).endswith(f"- url: {url}\n")


@pytest.mark.parametrize("neighbour", [f"ulr: {NEW}", f"url: {API}", f"{{url: {NEW}, enbled: no}}", "~"])
def test_faulty_entry_that_is_posted_back_stays_as_it_is(post, neighbour):
    def disable_last(config):
        config["repos"][-1]["enabled"] = False
        return config

    before = f"repos:\n- url: {API}\n- {neighbour}\n- url: {WEB}\n"
    assert post(before, disable_last) == f"{before}  enabled: false\n"


def test_change_that_an_anchor_would_spread_is_refused(post):
    with pytest.raises(UsageError, match="anchor"):
        post(f"repos:\n- &a {{url: {API}}}\n- {{<<: *a, url: {WEB}}}\n", {"repos": [WEB]})


def test_broken_or_changed_file_is_not_overwritten(post, tmp_path):
    with pytest.raises(ConfigError):
        post("repos: [\n", {})
    path = tmp_path / "other.yml"
    draft = Draft(path, "version: 1\n")
    path.write_text("label: theirs\n")
    with pytest.raises(ChangedMeanwhileError):
        draft.save()
    assert path.read_text() == "label: theirs\n"


@pytest.mark.parametrize("url", ["not a url", "git.example.org/org/new"])
def test_new_repo_that_is_neither_a_url_nor_a_folder_is_refused(post, url):
    assert post("repos: []\n", {"repos": [{"url": url}]}) == ["repos[0].url"]


def test_repo_that_is_listed_twice_is_matched_by_its_spelling(post):
    before = f"repos:\n- url: {API}\n- url: git@github.com:org/api.git\n"
    assert post(before, {"repos": [{"url": API}]}) == f"{before}  enabled: false\n"


def test_removal_that_would_lose_a_comment_is_refused(post):
    with pytest.raises(UsageError):
        post(f"repos:\n- {{url: '{API}',  # Why.\n   label: x}}\n", {"repos": [{"url": API, "label": None}]})
