"""One project, as one session of an agent has edited it."""

import hashlib
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from checkfarm_client.folder import ProjectFolder, checks_in
from checkfarm_client.git import lineage
from checkfarm_client.impact.diffing import Diff, FileChange, diff_from, diff_of, read
from checkfarm_client.promises import Promise, promises_before, promises_of, weakenings
from checkfarm_core.checks.project import FOLDER
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.heals import HEAL_FILE_SUFFIX

_OWN_FOLDERS = ("build", "test-results", "crashes")


class Watch(BaseModel):
    root: Path
    # The commit that the session began on. Empty outside git.
    since: str = ""
    # In whole seconds, as a commit's time is.
    began: int = 0
    noted: set[Path] = set()
    # Digests of the work that was uncommitted already, which is not the agent's.
    inherited: dict[str, str] = {}
    promises: dict[str, Promise] = {}
    # Where that work had made a check promise something else than the commit does.
    uncommitted: dict[str, Promise] = {}
    # Digests of the edits at the last verdict, the checks that failed then, and what was wrong.
    checked: dict[str, str] = {}
    failing: list[Path] = []
    standing: str = ""
    # What the agent has been sent back for once, and never is again.
    told: set[str] = set()

    @classmethod
    def begin(cls, root: Path) -> Self:
        """The first note comes after its edit, so git says what the checks demanded before it."""
        watch = cls(root=root, began=int(time.time()))
        with suppress(CheckfarmError):
            diff = diff_from(root, "HEAD")
            watch.since, watch.inherited = diff.head, digests(diff)
            watch.promises = promises_before(root, diff)
        for file, promise in promises_of(root, checks_in(root)).items():
            if watch.promises.setdefault(file, promise) != promise:
                watch.uncommitted[file] = promise
        return watch

    @property
    def folder(self) -> ProjectFolder:
        return ProjectFolder(self.root, checks_in(self.root))

    def edits(self) -> Diff:
        """The noted files, and any other that has changed since: a shell's edits are not noted."""
        files, undone = set(self.noted), set[str]()
        if self.since:
            with suppress(CheckfarmError):
                whole = diff_from(self.root, self.since)
                for change in whole.changes:
                    if _digest(change) != self.inherited.get(change.path):
                        paths = filter(None, (change.path, change.old_path))
                        files.update(whole.top / path for path in paths)
                now = {path for change in whole.changes for path in (change.path, change.old_path)}
                undone = self.inherited.keys() - now
        diff = diff_of(self.root, [f for f in files if not self._is_output(f)], self.since or None)
        # Uncommitted work that was stashed or restored is in no diff, and its bytes were not kept.
        undone -= {change.path for change in diff.changes}
        left = {p: read(diff.top / p) for p in sorted(undone) if not self._is_output(diff.top / p)}
        more = (FileChange(path, None, None if data else b"", data) for path, data in left.items())
        return replace(diff, changes=(*diff.changes, *more))

    def is_idle(self) -> bool:
        """Such a watch ends with its turn, so what the user edits next is not laid to the agent."""
        # A worktree is removed when its work is done.
        if not self.root.is_dir():
            return True
        if self.noted or self.checked or self.failing:
            return False
        with suppress(CheckfarmError):
            return not self.edits().changes or self._has_only_moved()
        return False

    def _has_only_moved(self) -> bool:
        """To a commit that was made before: a pull or a switch of branches is no edit."""
        made, _ = lineage(self.root, 1)
        is_older = made is not None and made.timestamp() < self.began
        return is_older and digests(diff_from(self.root, "HEAD")) == self.inherited

    def weakened(self) -> list[str]:
        """From here on, a check that the agent wrote is held to its word too."""
        files = checks_in(self.root)
        now = promises_of(self.root, files)
        found: list[str] = []
        for promises in (self.promises, self.uncommitted):
            # One that does not load is told as that.
            known = {f: promise for f, promise in promises.items() if f in now or f not in files}
            found += [line for line in weakenings(known, now) if line not in found]
        for file, promise in now.items():
            was = self.promises.get(file, promise)
            demands = tuple(dict.fromkeys((*was.demands, *promise.demands)))
            self.promises[file] = Promise(demands=demands, terms=promise.terms | was.terms)
        return found

    def _is_output(self, file: Path) -> bool:
        folders = (self.root / FOLDER / name for name in _OWN_FOLDERS)
        return file.name.endswith(HEAL_FILE_SUFFIX) or any(map(file.is_relative_to, folders))


def digests(diff: Diff) -> dict[str, str]:
    return {change.path: _digest(change) for change in diff.changes}


def _digest(change: FileChange) -> str:
    return "gone" if change.after is None else hashlib.sha256(change.after).hexdigest()
