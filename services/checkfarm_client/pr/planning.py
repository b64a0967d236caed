"""A pull request's project, and its plan from what changed."""

import os
from pathlib import Path

from checkfarm_client.folder import ProjectFolder, checks_in
from checkfarm_client.freshness import stale_builds
from checkfarm_client.impact.diffing import Diff, diff_from
from checkfarm_client.impact.files import kind_of
from checkfarm_client.impact.selecting import Impact
from checkfarm_client.pr.records import GitHubMode, Picked, Plan, Screen
from checkfarm_client.promises import promises_before, promises_of, weakenings
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.project import CHECKS_FOLDER, FOLDER
from checkfarm_core.errors import CheckfarmError


def project_root(place: Path) -> Path:
    """The project that holds `place`, or else the only one a level or two below it."""
    place = place.resolve()
    if not place.exists():
        raise CheckfarmError(f"There is no {place}. Name the project's folder.")
    for folder in (place, *place.parents):
        if (folder / CHECKS_FOLDER).is_dir():
            return folder
    below = sorted(p.parents[1] for up in ("*", "*/*") for p in place.glob(f"{up}/{CHECKS_FOLDER}"))
    if len(below) == 1:
        return below[0]
    if below:
        names = ", ".join(str(path.relative_to(place)) for path in below[:10])
        raise CheckfarmError(f"{place} holds several projects: {names}. Name one of them.")
    raise CheckfarmError(f"There is no {CHECKS_FOLDER} in or near {place}. Run `checkfarm init`.")


def blank_plan(root: Path, suite_id: str, diff: Diff, github: GitHubMode) -> Plan:
    return Plan(
        suite=suite_id,
        base=_storable(diff.base),
        merge_base=diff.merge_base,
        head=diff.head,
        dirty=diff.dirty,
        project=_storable("/".join(root.relative_to(diff.top).parts)),
        github_mode=github,
    )


def with_impact(plan: Plan, root: Path, impact: Impact) -> Plan:
    screens = (
        Screen(
            name=_storable(screen.name),
            files=tuple(map(_storable, screen.files)),
            covered=screen not in impact.uncovered,
        )
        for screen in impact.screens
    )
    picked = (
        Picked(
            name=pick.name,
            file=pick.file.relative_to(root).as_posix(),
            reasons=tuple(map(_storable, pick.reasons)),
        )
        for pick in impact.picks
    )
    return plan.model_copy(
        update={
            "screens": tuple(screens),
            "picked": tuple(picked),
            "total_checks": impact.total,
            "untraced": tuple(map(_storable, impact.untraced)),
        }
    )


def needs_a_build(root: Path, plan: Plan) -> bool:
    """A web app's check needs none."""
    return any(not loaded.check.app.url for loaded in _picked(root, plan))


def weakened_by(root: Path, diff: Diff) -> tuple[str, ...]:
    """A pass says less when the branch has also changed what its checks demand."""
    found = weakenings(promises_before(root, diff), promises_of(root, checks_in(root)))
    return tuple(map(_storable, found))


def stale_for(root: Path, plan: Plan, edited: list[Path], build: Path | None) -> tuple[str, ...]:
    return tuple(map(_storable, stale_builds(root, _picked(root, plan), edited, build)))


def edited_in_a_job(root: Path) -> list[Path]:
    """The code and strings that are not committed, such as an agent's.

    The rest of the checkout is newer than a build that an earlier job made from the same commit,
    and so are the files that the job's own steps leave.
    """
    diff = diff_from(root, "HEAD")
    return [diff.top / c.path for c in diff.changes if kind_of(c.path) in ("source", "catalog")]


def _picked(root: Path, plan: Plan) -> list[CheckFile]:
    files = tuple(pick.file for pick in plan.picked)
    return ProjectFolder(root, files).load()[0].checks if files else []


def may_change_the_build(root: Path, diff: Diff) -> bool:
    """An app's Swift packages often lie beside its project."""
    return any(
        (path.is_relative_to(root) or path.suffix == ".swift")
        and not path.is_relative_to(root / FOLDER)
        and path.suffix != ".md"
        for path in diff.files
    )


def _storable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(text).decode(errors="replace")
