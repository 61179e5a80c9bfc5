"""Holds the GraphQL that reads how pull requests stand. Each of these queries costs one point."""

_PAGE = "pageInfo { hasNextPage endCursor }"
_ACTOR = "{ __typename login }"
_REMARK = f"id body lastEditedAt author {_ACTOR}"

REVIEWS = f"""
query($owner: String!, $name: String!, $number: Int!, $reviews: String, $threads: String) {{
  repository(owner: $owner, name: $name) {{
    pullRequest(number: $number) {{
      reviews(first: 100, after: $reviews) {{ {_PAGE} nodes {{ {_REMARK} state submittedAt }} }}
      threads: reviewThreads(first: 100, after: $threads) {{
        {_PAGE}
        nodes {{
          isResolved path line originalLine
          comments(first: 100) {{ nodes {{ {_REMARK} pullRequestReview {{ id }} }} }}
        }}
      }}
    }}
  }}
}}"""

EDITORS = f"""
query($id: ID!) {{
  node(id: $id) {{
    ... on Comment {{ editor {_ACTOR} userContentEdits(first: 100) {{ totalCount nodes {{ editor {_ACTOR} }} }} }}
  }}
}}"""


def summaries(pulls: int) -> str:
    """Return the query for the summaries of so many pull requests, in which the one at index `i` answers as `p<i>`.

    Each has two connections: a third would make 50 of them cost two points.
    """
    aliases = [f"p{index}" for index in range(pulls)]
    variables = ", ".join(f"${p}owner: String!, ${p}name: String!, ${p}number: Int!" for p in aliases)
    fields = "\n".join(
        f"  {p}: repository(owner: ${p}owner, name: ${p}name) {{ pullRequest(number: ${p}number) {{ ...Summary }} }}"
        for p in aliases
    )
    return f"""
query({variables}) {{
{fields}
}}
fragment Summary on PullRequest {{
  number url state updatedAt mergeable headRefName headRefOid baseRefName
  headRef {{ target {{ oid ... on Commit {{ statusCheckRollup {{ state }} }} }} }}
  baseRef {{ target {{ oid }} }}
  comments(first: 1) {{ totalCount }}
  reviews(first: 1, states: [APPROVED, CHANGES_REQUESTED, COMMENTED]) {{ totalCount }}
}}"""
