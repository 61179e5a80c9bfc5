"""Which repo each name stands for, so that no other repo takes the name and the history that is filed under it."""

from collections.abc import Iterable

from fleet.model.settings import Repo
from fleet.store.database import Database


class RepoUrls:
    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, repos: Iterable[Repo]) -> None:
        """Record each repo's URL under its name. Call this before adding tasks to the repos."""
        for repo in repos:
            self._db.query(
                "INSERT INTO repo_urls (name, url) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET url = excluded.url WHERE repo_urls.url <> excluded.url",
                repo.name,
                repo.url,
            )

    def all(self) -> dict[str, str]:
        """The last URL under each name, including the names that have left the config."""
        return {row["name"]: row["url"] for row in self._db.query("SELECT name, url FROM repo_urls")}
