"""Puts a verdict on GitHub. Nothing that goes wrong here changes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from checkfarm_client.pr.comment import check_name, marker
from checkfarm_client.pr.github import GitHub, GitHubError, GitHubRefused
from checkfarm_client.pr.records import Report
from checkfarm_client.pr.targets import NotPosted, Target, find_target, job_url
from checkfarm_core.text import shorten
from checkfarm_core.verdicts import EXIT_USAGE

_LONGEST_DESCRIPTION = 140
_NO_PERMISSION = (403, 404)
_HINTS = {
    401: "Check GITHUB_TOKEN.",
    403: "The token needs write permission for it, which a fork's never has.",
    404: "Check that the token can write to the repository.",
    422: "Check that the commit is pushed.",
}


def post(
    root: Path, report: Report, comment: str, environ: Mapping[str, str], patience: float
) -> list[str]:
    """A sentence for each thing that was posted, or was not."""
    notes = _add_to_job_summary(comment, environ)
    try:
        target = None if report.github_mode == "off" else find_target(root, report, environ)
    except NotPosted as reason:
        return [*notes, f"Nothing was posted to GitHub. {reason}"]
    if target is None:
        return notes
    with GitHub(target.api_url, target.token, patience) as github:
        poster = _Poster(github, target, report, comment, report.url or job_url(environ))
        # A newer run may have commented since this one was cancelled.
        with_comment = report.github_mode == "comment" and not report.cancelled
        for name in ("check", "comment") if with_comment else ("check",):
            try:
                notes.append(poster.check() if name == "check" else poster.comment())
            except GitHubRefused as error:
                hint = _HINTS.get(error.status, "")
                notes.append(f"The {name} was not posted. {error} {hint}".strip())
            except GitHubError as error:
                return [*notes, f"The {name} was not posted. {error}"]
            except (LookupError, TypeError, AttributeError):
                return [*notes, f"The {name} was not posted. The reply is not like GitHub's."]
    return notes


def _add_to_job_summary(comment: str, environ: Mapping[str, str]) -> list[str]:
    """It needs no token, so a fork's pull request has it too."""
    if path := environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(f"\n{comment}")
        except OSError as error:
            return [f"GITHUB_STEP_SUMMARY cannot be written: {error.strerror}."]
    return []


class _Poster:
    def __init__(
        self, github: GitHub, target: Target, report: Report, body: str, url: str | None
    ) -> None:
        self._github, self._target, self._report = github, target, report
        self._body, self._url = body, url
        self._repo = f"/repos/{target.repository}"
        self._name = check_name(report.project)

    def check(self) -> str:
        """Only an app's token, such as a job's, may make a check run. Others set a status."""
        report, sha = self._report, self._target.sha
        run = {
            "name": self._name,
            "head_sha": sha,
            "external_id": report.suite,
            "status": "completed",
            "conclusion": _conclusion(report),
            "output": {"title": report.headline, "summary": self._body},
            **({"details_url": self._url} if self._url else {}),
        }
        where = f"on {self._target.repository} at {sha[:7]}"
        try:
            self._github.call("POST", f"{self._repo}/check-runs", run)
            return f"Posted a check run {where}."
        except GitHubRefused as error:
            if error.status not in _NO_PERMISSION:
                raise
        status = {
            "context": self._name,
            "state": {0: "success", EXIT_USAGE: "error"}.get(report.exit_code, "failure"),
            "description": shorten(report.headline, _LONGEST_DESCRIPTION),
            "target_url": self._url,
        }
        self._github.call("POST", f"{self._repo}/statuses/{sha}", status)
        return f"Posted a commit status {where}."

    def comment(self) -> str:
        if (number := self._pull_request()) is None:
            at = self._target.sha[:7]
            return f"No comment was posted: {at} is not the head of an open pull request."
        thread, body = f"{self._repo}/issues/{number}/comments", {"body": self._body}
        if own := self._own_comment(thread):
            try:
                self._github.call("PATCH", f"{self._repo}/issues/comments/{int(own['id'])}", body)
                return f"Updated the comment on #{number}."
            except GitHubRefused as error:
                # It has been deleted since.
                if error.status != 404:
                    raise
        self._github.call("POST", thread, body, once=True)
        return f"Commented on #{number}."

    def _pull_request(self) -> int | None:
        """None after a newer push, whose verdict a slow run must not overwrite."""
        sha, number = self._target.sha, self._target.number
        if number is None:
            pulls = list(self._github.pages(f"{self._repo}/commits/{sha}/pulls"))
        else:
            pulls = [self._github.call("GET", f"{self._repo}/pulls/{number}")]
        current = (p for p in pulls if p["state"] == "open" and p["head"]["sha"] == sha)
        return next((int(pull["number"]) for pull in current), None)

    def _own_comment(self, thread: str) -> Any:
        """Anyone can paste the marker, and a token that may write can edit anyone's comment."""
        start = marker(self._report.project)
        marked = [c for c in self._github.pages(thread) if (c.get("body") or "").startswith(start)]
        login = self._login() if marked else None
        for comment in marked:
            author = comment["user"] or {}
            if author.get("login") == login if login else author.get("type") == "Bot":
                return comment
        return None

    def _login(self) -> str | None:
        """None for an app's token, which is no user, and comments as a bot."""
        try:
            return str(self._github.call("GET", "/user")["login"])
        except GitHubRefused as error:
            if error.status not in _NO_PERMISSION:
                raise
            return None


def _conclusion(report: Report) -> str:
    if report.exit_code:
        return "cancelled" if report.cancelled and not report.counts.failed else "failure"
    return "success" if report.picked else "neutral"
