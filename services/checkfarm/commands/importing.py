"""`checkfarm import maestro`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from checkfarm.commands.arguments import split_pairs
from checkfarm.importing import import_flows
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm_core.verdicts import EXIT_USAGE

import_app = typer.Typer(help="Turn another tool's tests into checks.", no_args_is_help=True)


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
