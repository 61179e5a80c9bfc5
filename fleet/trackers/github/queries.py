"""Holds the GraphQL that the fleet sends to GitHub. Names, labels and cursors travel only in variables.

A query costs its connection fetches divided by 100, rounded, and at least one point. Each of these costs one.
"""

_PAGE = "pageInfo { hasNextPage endCursor }"
_ACTOR = "{ __typename login }"
_HEALTH = "nameWithOwner isArchived isDisabled hasIssuesEnabled hasPullRequestsEnabled"
_REPOSITORY = "repository(owner: $owner, name: $name)"
_TEXT = (
    f"number title body state updatedAt lastEditedAt author {_ACTOR} labels(first: 30) {{ {_PAGE} nodes {{ name }} }}"
)
# In order of creation, so that an edit between two pages cannot move an item past the cursor.
_OLDEST_FIRST = "orderBy: {field: CREATED_AT, direction: ASC}"
_PULL_PAGE = f"{_PAGE} nodes {{ number url headRefName isCrossRepository title body author {_ACTOR} }}"
_ASSIGNEES = "assignees(first: 10) { nodes { login } }"

_BLOCKER_COUNT = "issueDependenciesSummary { blockedBy }"

NEWER_FIELDS = ("hasPullRequestsEnabled", _BLOCKER_COUNT)
"""The parts of these queries that an older Enterprise Server lacks, and that the fleet can do without."""

LOGIN = "query { viewer { login } }"
MAKE_DRAFT = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
MAKE_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"

OWNED_REPOS = f"""
query($owner: String!, $repositories: String) {{
  repositoryOwner(login: $owner) {{
    repositories(first: 100, after: $repositories, ownerAffiliations: OWNER, {_OLDEST_FIRST}) {{
      {_PAGE} nodes {{ url isArchived isFork }}
    }}
  }}
}}"""

LABELS = f"""
query($owner: String!, $name: String!, $number: Int!, $labels: String) {{
  {_REPOSITORY} {{
    issueOrPullRequest(number: $number) {{
      ... on Labelable {{ labels(first: 100, after: $labels) {{ {_PAGE} nodes {{ name }} }} }}
    }}
  }}
}}"""

OPEN_PULLS = f"""
query($owner: String!, $name: String!, $size: Int!, $pulls: String) {{
  {_REPOSITORY} {{
    {_HEALTH}
    pulls: pullRequests(first: $size, after: $pulls, states: OPEN, {_OLDEST_FIRST}) {{ {_PULL_PAGE} }}
  }}
}}"""

# The first page of open pull requests comes with the issues: that is free here, and a point in a query of its own.
# So do the first issues that have assignees. Asking every issue for its own would double the cost.
QUEUED_ISSUES = f"""
query($owner: String!, $name: String!, $labels: [String!], $size: Int!, $issues: String) {{
  {_REPOSITORY} {{
    {_HEALTH}
    issues(first: $size, after: $issues, states: OPEN, labels: $labels, {_OLDEST_FIRST}) {{
      {_PAGE} nodes {{ {_TEXT} {_BLOCKER_COUNT} }}
    }}
    assigned: issues(first: 20, states: OPEN, labels: $labels, filterBy: {{assignee: "*"}}, {_OLDEST_FIRST}) {{
      {_PAGE} nodes {{ number {_ASSIGNEES} }}
    }}
    pulls: pullRequests(first: $size, states: OPEN, {_OLDEST_FIRST}) {{ {_PULL_PAGE} }}
  }}
}}"""

# The two kinds of state are different enums, and GraphQL lets no two types share a name in the answer.
ISSUE = f"""
query($owner: String!, $name: String!, $number: Int!) {{
  {_REPOSITORY} {{
    {_HEALTH}
    issueOrPullRequest(number: $number) {{
      ... on Issue {{ {_TEXT} {_BLOCKER_COUNT} {_ASSIGNEES} }}
      ... on PullRequest {{ {_TEXT.replace(" state ", " pullState: state ")} }}
    }}
  }}
}}"""

PAST_ISSUES = f"""
query($owner: String!, $name: String!, $issues: String) {{
  {_REPOSITORY} {{
    issues(first: 100, after: $issues, states: [OPEN, CLOSED], orderBy: {{field: CREATED_AT, direction: DESC}}) {{
      {_PAGE} nodes {{ {_TEXT} }}
    }}
  }}
}}"""

BLOCKERS = f"""
query($owner: String!, $name: String!, $number: Int!, $blockedBy: String) {{
  {_REPOSITORY} {{
    issue(number: $number) {{
      blockedBy(first: 100, after: $blockedBy) {{ {_PAGE} nodes {{ number state repository {{ nameWithOwner }} }} }}
    }}
  }}
}}"""

HISTORY = f"""
query($owner: String!, $name: String!, $number: Int!, $events: String, $edits: String, $comments: String) {{
  {_REPOSITORY} {{
    issue(number: $number) {{
      createdAt lastEditedAt includesCreatedEdit author {_ACTOR} editor {_ACTOR}
      events: timelineItems(first: 100, after: $events, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {{
        {_PAGE}
        nodes {{
          __typename
          ... on LabeledEvent {{ createdAt actor {_ACTOR} label {{ name }} }}
          ... on RenamedTitleEvent {{ createdAt actor {_ACTOR} }}
        }}
      }}
      edits: userContentEdits(first: 100, after: $edits) {{ {_PAGE} nodes {{ editedAt editor {_ACTOR} }} }}
      comments(first: 100, after: $comments) {{ {_PAGE} nodes {{ createdAt body author {_ACTOR} }} }}
    }}
  }}
}}"""


def repo_variables(repo: str) -> dict[str, str]:
    owner, _, name = repo.partition("/")
    return {"owner": owner, "name": name}


def versions(repos: int) -> str:
    """Return the query for the queue versions of so many repos, in which repo `i` answers as `r<i>`.

    Each has two connections: a third would make 50 repos cost two points.
    """
    variables, fields = [], []
    for alias in (f"r{index}" for index in range(repos)):
        variables.append(f"${alias}owner: String!, ${alias}name: String!, ${alias}labels: [String!]")
        fields.append(f"""
  {alias}: repository(owner: ${alias}owner, name: ${alias}name) {{
    ...Rest
    issues(first: 1, states: OPEN, labels: ${alias}labels, orderBy: {{field: UPDATED_AT, direction: DESC}}) {{
      totalCount nodes {{ number updatedAt }}
    }}
  }}""")
    return f"""
query({", ".join(variables)}) {{{"".join(fields)}
}}
fragment Rest on Repository {{
  {_HEALTH}
  pullRequests(first: 10, states: OPEN, orderBy: {{field: CREATED_AT, direction: DESC}}) {{
    totalCount nodes {{ number }}
  }}
}}"""
