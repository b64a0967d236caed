"""Asks git: which branch and commit a suite is for, above all."""

import os
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.suites import GitFacts

# CI checks out a bare commit, and names the branch in one of these.
_BRANCH_VARIABLES = (
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "BITRISE_GIT_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "CI_BRANCH",
)
_LONGEST_NAME = 255


class GitFailed(CheckfarmError):
    """git is missing, or refused a command."""


def git(top: Path, *arguments: str, given: bytes = b"") -> bytes:
    # Reading must not take the index's lock from a `git commit` beside it.
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=top, input=given, capture_output=True, timeout=120)
    except OSError as error:
        raise GitFailed(f"git could not start: {error.strerror}. Install git.") from error
    except subprocess.TimeoutExpired as error:
        raise GitFailed(f"`git {arguments[0]}` took over two minutes.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise GitFailed(f"git says: {said}")
    return done.stdout


def git_facts(folder: Path, environ: Mapping[str, str]) -> GitFacts:
    """Whatever can be known. A folder outside git is no error."""
    ask = partial(git_answer, folder)

    def exists(branch: str) -> bool:
        return bool(ask("for-each-ref", f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"))

    branch = ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or next(
        filter(None, map(environ.get, _BRANCH_VARIABLES)), ""
    )
    default = (
        ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").removeprefix(
            "refs/remotes/origin/"
        )
        or environ.get("CI_DEFAULT_BRANCH")
        or environ.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH")
        or next(filter(exists, ("main", "master")), "")
    )
    return GitFacts(
        branch=_name(branch),
        head=ask("rev-parse", "--verify", "--quiet", "HEAD"),
        default_branch=_name(default),
    )


def lineage(folder: Path, most: int) -> tuple[datetime | None, list[str]]:
    """When the checked-out commit was made, and those before it that the checkout has."""
    words = git_answer(
        folder, "rev-list", "--timestamp", f"--max-count={most}", "HEAD", "--"
    ).split()
    return (datetime.fromtimestamp(int(words[0]), UTC) if words else None), words[3::2]


def git_answer(folder: Path, *arguments: str) -> str:
    """Empty when git has none."""
    try:
        return git(folder, *arguments).decode(errors="replace").strip()
    except GitFailed:
        return ""


def _name(text: str) -> str:
    """A variable's bytes need not be UTF-8, and are read as git's are."""
    return os.fsencode(text).decode(errors="replace")[:_LONGEST_NAME]
