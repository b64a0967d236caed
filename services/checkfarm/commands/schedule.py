"""`checkfarm schedule`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from checkfarm import environment
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm.schedules import schedules_of, show_schedules
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.verdicts import EXIT_USAGE

schedule_app = typer.Typer(rich_markup_mode=None)


@schedule_app.callback(invoke_without_command=True)
def _root(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the project's schedules, or run one now."""
    if context.invoked_subcommand is None:
        list_command(as_json)


@schedule_app.command("list")
def list_command(as_json: JsonFlag = False) -> None:
    """Those published to the shared lab, or else those in the project's folder."""
    from checkfarm_client.schedules import schedule_document

    show_schedules(schedules := schedules_of(), Output(as_json))
    if as_json:
        print_json(schedule_document(schedules))


@schedule_app.command("run")
@schedule_app.command("run-now", hidden=True)
def run_command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: the nightly, or the only one.")
    ] = None,
    app: Annotated[
        Path | None, Option(metavar="PATH", help="With no shared lab: the build.")
    ] = None,
    no_wait: Annotated[
        bool, Option("--no-wait", help="Start it in a shared lab and leave.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run one now, and exit as `checkfarm test` does."""
    if environment.setting("SERVER") or no_wait:
        if app:
            raise CheckfarmError("A shared lab runs the published build. Leave out --app.")
        _run_published(name, no_wait, as_json)
    else:
        _run_from_folder(name, app, as_json)


def _run_published(name: str | None, no_wait: bool, as_json: bool) -> None:
    from checkfarm.progress import totals
    from checkfarm.recounting import after_failures
    from checkfarm.running import announce
    from checkfarm_client.schedules import choose, published_schedules, run_published

    output = Output(as_json)
    with environment.shared_lab("--no-wait") as lab:
        suite = run_published(lab, choose(published_schedules(lab), name).name)
        announce(suite, output)
        if no_wait:
            if as_json:
                print_json(suite.model_dump(mode="json"))
            return
        suite = lab.wait(suite.id)
        after_failures(lab, suite, output)
        output.line((totals(suite), "bold"))
        if as_json:
            print_json(json.loads(lab.report(suite.id, "results.json")))
    raise typer.Exit(EXIT_USAGE if suite.exit_code is None else suite.exit_code)


def _run_from_folder(name: str | None, app: Path | None, as_json: bool) -> None:
    from checkfarm.interrupts import Interrupts
    from checkfarm.labs import lab_for
    from checkfarm.running import run_suite
    from checkfarm_client.folder import ProjectFolder
    from checkfarm_client.schedules import choose, folder_schedules, selection_of

    folder, output = ProjectFolder.find(), Output(as_json)
    selection = selection_of(folder, choose(folder_schedules(folder), name), app)
    with Interrupts() as interrupts, lab_for(selection, None) as (lab, prepared):
        ran = run_suite(lab, prepared, output, interrupts)
    output.line(f"Report: {ran.reports.html}")
    if as_json:
        print_json(json.loads(ran.reports.results.read_bytes()))
    raise typer.Exit(interrupts.exit_code or ran.exit_code)
