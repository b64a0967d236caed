"""`<check>.heal.yaml`: a check's waiting heals, beside it so that a pull request shows them.

Nothing reads a heal from one. The lab has the heal, and the file only names it.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import yaml

from checkfarm_client.folder import write_whole
from checkfarm_core.checks.project import is_check_file
from checkfarm_core.wire.heals import HEAL_FILE_SUFFIX, Heal, by_file, heal_file

FORMAT = "checkfarm.heal/1"

_HEADER = """\
# These steps healed, and wait for review. The check itself has not changed.
# `checkfarm heals` shows their frames, and removes this file once they are settled.
"""
_IS_OURS = re.compile(r"^format: checkfarm\.heal/", re.MULTILINE)


def sync_heal_files(
    root: Path, checks: Collection[str], waiting: Sequence[Heal], branch: str
) -> None:
    """`waiting` is from every branch. Another branch's heal starts no file, and stays in one."""
    for name in {heal_file(check) for check in checks}:
        path = root / name
        old = _own_text(path)
        heals = [
            heal
            for heal in waiting
            if heal_file(heal.file) == name and (branch in heal.branches or heal.id in old)
        ]
        if not heals and old:
            path.unlink(missing_ok=True)
        elif heals and (text := _text(heals)) != old:
            write_whole(path, text)
    for folder in {posixpath.dirname(check) for check in checks}:
        _remove_orphans(root / folder)


def _text(heals: Sequence[Heal]) -> str:
    entries = [
        {"id": heal.id, "check": posixpath.basename(file), "step": heal.step, "text": heal.text}
        | {"from": heal.from_, "to": heal.to, "why": heal.why}
        for file, own in by_file(heals).items()
        for heal in own
    ]
    document = {"format": FORMAT, "heals": entries}
    return _HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)


def _own_text(path: Path) -> str:
    """Empty for a file that checkfarm did not write, such as Mobster's."""
    text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
    return text if _IS_OURS.search(text) else ""


def _remove_orphans(folder: Path) -> None:
    """Those of checks that were deleted or renamed."""
    names = [path.name for path in folder.iterdir()]
    wanted = {heal_file(name) for name in names if is_check_file(name)}
    for name in names:
        is_stray = name.endswith(HEAL_FILE_SUFFIX) and name not in wanted and name[0] != "."
        if is_stray and _own_text(folder / name):
            (folder / name).unlink(missing_ok=True)
