"""Checks whose own files changed: the check, its shared steps, its fixtures and its snapshots."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from checkfarm_client.folder import ProjectFiles, ProjectFolder
from checkfarm_client.impact.diffing import FileChange
from checkfarm_core.checks.baseline import BASELINE_FILE
from checkfarm_core.checks.fixtures import FIXTURES_FOLDER
from checkfarm_core.checks.loading import CheckFile, load_check
from checkfarm_core.checks.project import FOLDER
from checkfarm_core.checks.settings import load_quarantine
from checkfarm_core.checks.snapshots import folder_of
from checkfarm_core.errors import InvalidFiles


def changed_inputs(
    folder: ProjectFolder, loaded: CheckFile, changes: Mapping[str, FileChange]
) -> Iterator[tuple[str, str]]:
    """Each path from the project's root, with the reason that it gives to run the check."""
    files = ProjectFiles(folder.root)
    if any(path != loaded.file and not path.endswith(".swift") for path in changes):
        load_check(loaded.file, files, loaded.secrets, {})
    read = {*files, *loaded.assets}
    seeds = [f"{FIXTURES_FOLDER}/{file.from_}/" for file in loaded.check.seed.files]
    for path, change in changes.items():
        if path == loaded.file:
            yield path, "It is new." if change.before is None else "Its file changed."
        elif path.startswith(f"{folder_of(loaded.file)}/"):
            yield path, "Its snapshot changed."
        elif path in read or path.startswith(tuple(seeds)):
            yield path, f"It uses {path}, which changed."
        elif _is_setting(path, "matrix"):
            yield path, "The matrix changed."
        elif path == BASELINE_FILE and loaded.check.strictness():
            yield path, "The baseline of its accessibility audit changed."
        elif _is_setting(path, "quarantine"):
            was, now = (_lists(path, data, loaded) for data in (change.before, change.after))
            if was and not now:
                yield path, "It has left quarantine."


def _is_setting(path: str, stem: str) -> bool:
    return path in (f"{FOLDER}/{stem}.yaml", f"{FOLDER}/{stem}.yml")


def _lists(path: str, quarantine: bytes | None, loaded: CheckFile) -> bool:
    with suppress(InvalidFiles):
        return any(loaded.is_called(each.check) for each in load_quarantine(path, quarantine or ""))
    return False
