"""Where on GitHub a verdict belongs, from the job's variables or else the checkout."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from checkfarm_client.git import git_answer
from checkfarm_client.pr.records import Plan
from checkfarm_core.errors import CheckfarmError

_API_URL = "https://api.github.com"
_REPOSITORY = r"[\w-]+/(?!\.\.?$)[\w.-]+"
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([^/:]+)(?::\d+(?=/))?[:/](.+?)(?:\.git)?/?")


class NotPosted(CheckfarmError):
    """The verdict stays in its files."""


@dataclass(frozen=True)
class Target:
    api_url: str
    repository: str
    sha: str
    # None outside a pull request's own job.
    number: int | None
    token: str = field(repr=False)


def in_a_job(environ: Mapping[str, str]) -> bool:
    return bool(environ.get("CI") or environ.get("GITHUB_ACTIONS"))


def job_url(environ: Mapping[str, str]) -> str | None:
    """The page that has the job's artifacts."""
    parts = [environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else environ.get("CI_JOB_URL")


def find_target(root: Path, plan: Plan, environ: Mapping[str, str]) -> Target | None:
    """None for a repository that is not on GitHub. Raises `NotPosted`."""
    api_url = environ.get("GITHUB_API_URL", "").strip().rstrip("/") or _API_URL
    if not re.fullmatch(r"https?://[A-Za-z0-9.-]+(:\d{1,5})?(/[\w/.-]*)?", api_url):
        raise NotPosted("GITHUB_API_URL is not a plain URL. Write it like https://HOST/api/v3.")
    repository = environ.get("GITHUB_REPOSITORY") or _origin(root, api_url)
    if not repository:
        return None
    if not re.fullmatch(_REPOSITORY, repository, re.ASCII):
        raise NotPosted("The repository is not named like OWNER/NAME. Set GITHUB_REPOSITORY.")
    token = (environ.get("GITHUB_TOKEN") or environ.get("GH_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise NotPosted("GITHUB_TOKEN holds no token.")
    # A job's own steps leave files in its checkout.
    if plan.dirty and not in_a_job(environ):
        raise NotPosted("The checks ran on uncommitted changes. Commit, push, and run them again.")
    sha, number = _event(environ) or (plan.head, None)
    if sha != plan.head and sha not in _parents(root, plan.head):
        # As under `pull_request_target`, which checks out the base.
        raise NotPosted(f"The checkout is not the pull request's commit, {sha[:7]}, or its merge.")
    return Target(api_url, repository, sha, number, token)


def _origin(root: Path, api_url: str) -> str | None:
    """The remote says which repository, and never where the token goes."""
    remote = git_answer(root, "config", "--get", "remote.origin.url")
    match, host = _REMOTE.fullmatch(remote), urlsplit(api_url).hostname or ""
    return match[2] if match and match[1].lower() == host.removeprefix("api.") else None


def _event(environ: Mapping[str, str]) -> tuple[str, int] | None:
    """Actions checks out a merge commit, and a check on that shows on no pull request."""
    try:
        pull = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]
        return str(pull["head"]["sha"]), int(pull["number"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _parents(root: Path, commit: str) -> list[str]:
    header = git_answer(root, "cat-file", "commit", commit).partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)
