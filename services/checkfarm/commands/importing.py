"""`checkfarm import maestro`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from checkfarm.commands.arguments import split_pairs
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm_core.verdicts import EXIT_USAGE

import_app = typer.Typer(help="Turn another tool's tests into checks.", no_args_is_help=True)

_STYLES = {"written": "green", "kept": "dim", "refused": "red"}


@import_app.command("maestro")
def maestro_command(
    flows: Annotated[list[Path], Argument(metavar="PATH...", help="Flows, or folders of them.")],
    bundle: Annotated[
        str | None, Option(metavar="ID", help="The app's, in place of each flow's appId.")
    ] = None,
    app: Annotated[Path | None, Option(metavar="PATH", help="The .app that they launch.")] = None,
    env: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="As Maestro's -e. It becomes a var.")
    ] = None,
    skip_unsupported: Annotated[
        bool, Option("--skip-unsupported", help="Drop what cannot be kept, and say so.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Replace checks that exist.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn Maestro flows into checks that need no model. It exits 3 if any is refused."""
    from checkfarm_client.folder import nearest_root

    document = import_flows(
        nearest_root(),
        flows,
        Output(as_json),
        bundle=bundle,
        app=app,
        env=split_pairs("--env", env),
        skip_unsupported=skip_unsupported,
        dry_run=dry_run,
        force=force,
    )
    if as_json:
        print_json(document)
    raise typer.Exit(EXIT_USAGE if document["refused"] else 0)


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
