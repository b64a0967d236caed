"""An import of Maestro flows, as a command and a tool make and tell it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from checkfarm.output import Output

_STYLES = {"written": "green", "kept": "dim", "refused": "red"}


def import_flows(
    root: Path,
    flows: Sequence[Path],
    output: Output,
    *,
    bundle: str | None,
    app: Path | None,
    env: dict[str, str],
    skip_unsupported: bool,
    dry_run: bool,
    force: bool,
) -> dict[str, Any]:
    """Returns the `import_maestro` document."""
    from checkfarm_client.maestro.importing import Import
    from checkfarm_client.maestro.writing import Given
    from checkfarm_core.checks.project import CHECKS_FOLDER

    build = Path(os.path.relpath(app, root)).as_posix() if app else None
    work = Import(root, Given(bundle, build, env), skip_unsupported, force)
    for place in flows:
        work.add(place)
    if not dry_run:
        work.write()

    for each in work.outcomes:
        output.line((f"{each.status:8}", _STYLES[each.status]), each.check or str(each.flow))
        for line in (*each.problems, *each.notes):
            output.line(f"{'':8}{line}")
    counts = Counter[str](each.status for each in work.outcomes)
    summary = ", ".join(f"{counts[status]} {status}" for status in _STYLES)
    output.line((summary, "bold"), ". This was a dry run: no file changed." * dry_run)
    if counts["kept"]:
        output.line("To replace those that were kept, pass --force.")
    if secrets := sorted({name for each in work.outcomes for name in each.secrets}):
        output.line(f"Set these secrets before a run: {', '.join(secrets)}")
        output.line("For one that is no secret, import again with --force and --env NAME=VALUE.")
    return {
        "flows": [asdict(each) | {"flow": str(each.flow)} for each in work.outcomes],
        "folder": str(root / CHECKS_FOLDER),
        "dry_run": dry_run,
        "written": counts["written"],
        "refused": counts["refused"],
    }
