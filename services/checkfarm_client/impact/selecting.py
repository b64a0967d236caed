"""The checks to run for a change, each with its reasons."""

from dataclasses import dataclass
from pathlib import Path

from checkfarm_client.folder import RESULTS_FOLDER, ProjectFolder
from checkfarm_client.impact.diffing import Diff
from checkfarm_client.lab import Lab


@dataclass(frozen=True)
class ChangedScreen:
    """`ids` and `texts` are surely shown on it, new ones first.

    `route` is the literal steps that reach it from a launch, or None when they are not known.
    """

    name: str
    files: tuple[str, ...]
    title: str = ""
    ids: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    route: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Pick:
    """`file` is absolute."""

    file: Path
    name: str
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Impact:
    picks: tuple[Pick, ...]
    screens: tuple[ChangedScreen, ...]
    # The changed screens that no check visits.
    uncovered: tuple[ChangedScreen, ...]
    # Sentences: what could not be traced, and what runs because of it.
    untraced: tuple[str, ...]
    total: int


def select(lab: Lab, folder: ProjectFolder, diff: Diff) -> Impact:
    project, _ = folder.load()
    checks = {folder.root / loaded.file: loaded.name for loaded in project.checks}
    paths = [c.path for c in diff.changes if RESULTS_FOLDER not in c.path]
    edited = {diff.top / path for path in paths}
    others = [p for p in paths if diff.top / p not in checks and not p.endswith(".md")]
    untraced = tuple(f"{path} is not traced to screens, so every check runs." for path in others)
    picks = [
        Pick(file, name, ("Its file changed.",) if file in edited else untraced[:1])
        for file, name in checks.items()
        if untraced or file in edited
    ]
    return Impact(tuple(picks), (), (), untraced, len(checks))
