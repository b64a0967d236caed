"""`checkfarm mcp`."""

import logging
import os
import signal
from pathlib import Path
from typing import Annotated

from typer import Option

from checkfarm.commands.arguments import EnvFile, KeylessFlag
from checkfarm.output import log_to_stderr
from checkfarm_core.errors import CheckfarmError

Many = list[str] | None


def mcp_command(
    allow_device: Annotated[
        Many, Option(metavar="NAME", help="An iPhone that run_tests may use. Repeatable.")
    ] = None,
    allow_testflight: Annotated[
        Many, Option(metavar="BUNDLE", help="A TestFlight build of yours that it may open.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="MODEL", help="The simulator for calls that name none.")
    ] = None,
    runtime: Annotated[str | None, Option(metavar="NAME", help="That simulator's iOS.")] = None,
    scheme: Annotated[
        str | None, Option(metavar="NAME", help="The scheme to build, if there are several.")
    ] = None,
    env_file: EnvFile = None,
    keyless: KeylessFlag = False,
    log: Annotated[Path | None, Option(metavar="FILE", help="Also log to this file.")] = None,
) -> None:
    """Serve a coding agent over MCP, on stdin and stdout."""
    import anyio

    from checkfarm.environment import take_settings
    from checkfarm.mcp.context import Context
    from checkfarm.mcp.server import serve
    from checkfarm_core.devices import DEFAULT_MODEL, Simulator

    if allow_testflight and not allow_device:
        raise CheckfarmError("--allow-testflight opens a build on an iPhone. Add --allow-device.")
    take_settings(env_file, keyless)
    log_to_stderr(logging.WARNING, log)
    named = (device or DEFAULT_MODEL) + (f"@{runtime}" if runtime else "")
    sims = [str(Simulator.parse(named))] if device or runtime else []
    context = Context(Path.cwd(), allow_device or (), allow_testflight or (), sims, scheme)

    def leave(number: int, _frame: object) -> None:
        context.jobs.close()
        # The thread that reads stdin cannot be woken.
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
    try:
        anyio.run(serve, context)
    finally:
        context.jobs.close()
