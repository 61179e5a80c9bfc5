"""Reads the comments on a GitHub issue or pull request, each with everyone who has edited it."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from fleet.trackers.api import issue_number
from fleet.trackers.github import queries, responses
from fleet.trackers.github.transport import Transport
from fleet.trackers.parsing import timestamp
from fleet.trackers.protocols import IssueComment

# One point for a page: its 100 comments make 101 connection fetches.
_COMMENTS = """
query($owner: String!, $name: String!, $number: Int!, $comments: String) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) { ... on Issue { PAGE } ... on PullRequest { PAGE } }
  }
}""".replace(
    "PAGE",
    """comments(first: 100, after: $comments) {
      pageInfo { hasNextPage endCursor }
      nodes {
        id createdAt body author { __typename login }
        userContentEdits(first: 20) { totalCount nodes { editor { __typename login } } }
      }
    }""",
)


async def read_comments(
    transport: Transport, repo: str, key: str, own_login: Callable[[], Awaitable[str]]
) -> list[IssueComment]:
    variables = {**queries.repo_variables(repo), "number": issue_number(repo, key)}

    async def page(cursors: Mapping[str, str]) -> Any:
        answer = await transport.graphql(_COMMENTS, {**variables, **cursors})
        return transport.repository(repo, answer)["issueOrPullRequest"]

    with transport.parsing():
        nodes = (await transport.all_nodes(await page({}), page, "comments"))["comments"]
        has_apps = any(node["author"] and not _name(node["author"]) for node in nodes)
        ours = await own_login() if has_apps else None
        return [_comment(node, ours) for node in nodes]


def _comment(node: Any, own_login: str | None) -> IssueComment:
    edits = node["userContentEdits"] or {"totalCount": 0, "nodes": []}
    editors = [_name(edit["editor"]) for edit in edits["nodes"]]
    return IssueComment(
        responses.typed(node["id"], str),
        own_login if responses.login_of(node["author"]) == own_login else _name(node["author"]),
        timestamp(node["createdAt"]),
        responses.typed(node["body"], str),
        (*editors, None) if edits["totalCount"] > len(editors) else tuple(editors),
    )


def _name(actor: Any) -> str | None:
    """The login of a person. An app, like a deleted account, has none."""
    return responses.typed(actor["login"], str) if actor and actor["__typename"] != "Bot" else None
