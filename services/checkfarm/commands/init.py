"""`checkfarm init`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from checkfarm.output import JsonFlag, Output, print_json


def init_command(
    app: Annotated[
        Path | None, Option(metavar="PATH", help="A built .app. Default: one found here.")
    ] = None,
    bundle: Annotated[
        str | None, Option(metavar="ID", help="Its bundle id, with no build.")
    ] = None,
    scheme: Annotated[str | None, Option(metavar="NAME", help="The scheme that CI builds.")] = None,
    agents: Annotated[
        bool, Option("--agents", help="Add the MCP server and the gate's hooks for Claude Code.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a first check and a GitHub Actions workflow here. No file is ever replaced.

    In a project that has checks, --agents alone adds only its settings, to those that are there.
    """
    from checkfarm_client.agent_settings import merged_settings
    from checkfarm_client.folder import checks_in
    from checkfarm_client.starting import Started, start_project

    root, output = Path.cwd(), Output(as_json)
    settings = merged_settings(root) if agents else {}
    only_agents = agents and checks_in(root) and not (app or bundle or scheme)
    started = Started("") if only_agents else start_project(root, app, bundle, scheme)
    for name, text in settings.items():
        started.put(root, name, text)
    for verb, files in (("Wrote", started.written), ("Kept", started.kept)):
        for file in files:
            output.line(f"{verb} {file}")
    if started.build_command:
        output.line(f"Build the app:  {started.build_command}")
        output.line("Then run:       checkfarm test")
    if agents:
        output.line("Restart the agent, with `checkfarm` on its PATH, and approve the new server.")
    if as_json:
        print_json({"written": started.written, "kept": started.kept})
