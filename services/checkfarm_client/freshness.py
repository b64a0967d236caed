"""Whether a build that somebody else made can hold the edits."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.project import FOLDER


def stale_builds(
    root: Path, checks: Sequence[CheckFile], edited: Iterable[Path], build: Path | None = None
) -> list[str]:
    """A sentence for each build that may be older than an edit. `build` replaces the checks'."""
    apps = (each.check.app for each in checks)
    paths = dict.fromkeys(build.resolve() if build else app.path for app in apps if not app.url)
    outputs = [root / FOLDER, *(root / path for path in paths if path)]
    sources = [f for f in edited if f.suffix != ".md" and not any(map(f.is_relative_to, outputs))]
    if not sources:
        return []
    last = max(sources, key=_changed_at)
    found = []
    for path in paths:
        if path is None:
            found.append("A check names no `app.path`, so the app that it would run may be old.")
        elif _built_at(root / path) < _changed_at(last):
            old, new = (os.path.relpath(each, root) for each in (root / path, last))
            found.append(f"The build at {old} is missing, or older than {new}.")
    return found


def _changed_at(file: Path) -> int:
    """A move keeps a file's own time, and a deletion shows only on its folder."""
    while not file.exists():
        file = file.parent
    status = file.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _built_at(build: Path) -> int:
    """An incremental build rewrites only some of an app's files."""
    files = (file for file in (build, *build.rglob("*")) if file.is_file())
    return max((file.stat().st_mtime_ns for file in files), default=0)
