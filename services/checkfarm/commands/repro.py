"""`checkfarm repro`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from checkfarm.output import JsonFlag, Output, print_json


def repro_command(
    report: Annotated[
        Path, Argument(metavar="FILE", help="An .ips, a text log, a Sentry event or a brief.")
    ],
    bundle: Annotated[
        str | None, Option(metavar="ID", help="The app's, if the report has none or another.")
    ] = None,
    app: Annotated[
        Path | None, Option(metavar="PATH", help="The build. Default: that of your checks.")
    ] = None,
    arg: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A launch argument. Repeatable.")
    ] = None,
    link: Annotated[
        str | None, Option(metavar="URL", help="Opens the app on the screen that crashed.")
    ] = None,
    sim: Annotated[str | None, Option(metavar="NAME", help="The simulator.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn a crash report into a check, run it, and say whether the app crashed the same way."""
    from checkfarm import reproducing
    from checkfarm.interrupts import Interrupts
    from checkfarm.running import run_suite
    from checkfarm_client.folder import nearest_root
    from checkfarm_core.crashes.signature import signature_of

    crash, output = reproducing.read_crash_file(report, bundle), Output(as_json)
    facts = (crash.bundle, crash.version, crash.device, crash.os, crash.type, crash.signal)
    output.line(
        (f"The report: {signature_of(crash)}", "bold"), f"  {' · '.join(filter(None, facts))}"
    )
    plan = reproducing.plan_check(nearest_root(), crash, app, arg or (), link, output)
    with (
        Interrupts() as interrupts,
        reproducing.lab_to_reproduce(plan, app, [sim] if sim else ()) as (lab, prepared),
    ):
        output.line(f"The check: {plan.repro.check}")
        answer = reproducing.conclude(lab, plan, run_suite(lab, prepared, output, interrupts))
    reproducing.show_answer(answer, output)
    output.line(f"After a fix, run: checkfarm test {answer['check']}")
    if as_json:
        print_json(answer)
    raise typer.Exit(answer["exitCode"])
