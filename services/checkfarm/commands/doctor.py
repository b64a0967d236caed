"""`checkfarm doctor`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from checkfarm import environment
from checkfarm.output import JsonFlag, Output, print_json
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.verdicts import EXIT_USAGE

if TYPE_CHECKING:
    from checkfarm_worker.mac.doctor import Finding
    from checkfarm_worker.mac.tools import Tools

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "missing": ("✗", "red")}


def doctor_command(
    fix: Annotated[bool, Option("--fix", help="Fetch WebDriverAgent, and build it.")] = False,
    wda_source: Annotated[
        Path | None, Option(metavar="PATH", help="With --fix: use this checkout of it.")
    ] = None,
    selftest: Annotated[
        bool, Option("--selftest", help="Drive a simulator's Settings app, and write a report.")
    ] = False,
    report: Annotated[Path, Option(metavar="FILE", help="Where that report goes.")] = Path(
        "checkfarm-selftest.zip"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Say what this Mac lacks to run checks, with each fix. Exits 3 if it lacks anything."""
    from checkfarm.mac_settings import mac_options, signing
    from checkfarm_worker.mac.doctor import examine, guarded
    from checkfarm_worker.mac.selftest import run_selftest
    from checkfarm_worker.mac.tools import Tools

    if wda_source and not fix:
        raise CheckfarmError("--wda-source goes with --fix.")
    tools, home, output = Tools(), environment.home(), Output(as_json)
    findings: list[Finding] = []

    def say(found: "Iterator[Finding] | list[Finding]") -> bool:
        for finding in found:
            findings.append(finding)
            output.line(_MARKS[finding.state], f" {finding.subject}: {finding.detail}")
            if finding.fix:
                output.line(f"    {finding.fix}")
        return all(finding.state != "missing" for finding in findings)

    if fix and tools.find("xcrun"):
        say(guarded("WebDriverAgent", lambda: _fix(tools, home, wda_source, output)))
    is_ready = say(examine(tools, home, signing()))
    if selftest and is_ready:
        say(run_selftest(tools, home, mac_options(1), findings, report))
        output.line(
            f"The report is {report}. It holds only this Mac's versions and Settings screens."
        )
    say([_browser()])
    if environment.setting("SERVER"):
        say(guarded("Lab", _lab))
    is_ready = say([])
    if as_json:
        print_json({"ok": is_ready, "findings": list(map(asdict, findings))})
    raise typer.Exit(0 if is_ready else EXIT_USAGE)


def _fix(tools: "Tools", home: Path, source: Path | None, output: Output) -> Iterator["Finding"]:
    from checkfarm_worker.mac.doctor import Finding
    from checkfarm_worker.mac.host import wda_builds

    builds = wda_builds(tools, home)
    if source:
        builds.use(source)
    elif not builds.has_source:
        output.line("Fetching WebDriverAgent.")
        builds.fetch()
    output.line("Building WebDriverAgent, which takes about 90 s for each new Xcode.")
    yield Finding("WebDriverAgent's build", "ok", str(builds.for_simulators()))


def _browser() -> "Finding":
    """Only checks of web apps need one, so its lack is a warning."""
    from checkfarm_worker.drivers.browser.installed import find_chromium
    from checkfarm_worker.mac.doctor import Finding

    try:
        found = find_chromium()
    except CheckfarmError as error:
        return Finding("Browser", "warning", "Checks with an `app.url` cannot run.", str(error))
    return Finding("Browser", "ok", f"Chromium {found.major}, at {found.path}")


def _lab() -> Iterator["Finding"]:
    import httpx

    from checkfarm_core.reaching import trust_for, unreachable
    from checkfarm_worker.mac.doctor import Finding

    server, token = environment.server_and_token("This")
    try:
        headers = {"Authorization": f"Bearer {token}"}
        url = f"{server}/api/v1/devices"
        status = httpx.get(url, headers=headers, timeout=10, **trust_for(server)).status_code
    except httpx.HTTPError as error:
        raise CheckfarmError(unreachable(server, str(error))) from None
    # A worker's token may not list devices, and is then refused as one that the lab knows.
    if status not in (200, 403):
        setting = "TOKEN" if status == 401 else "SERVER"
        raise CheckfarmError(f"{server} answered {status}. Check CHECKFARM_{setting}.")
    yield Finding("Lab", "ok", f"{server} accepts the token.")
    if environment.setting("BROKER_URL"):
        from checkfarm_worker.agent.offers import check_broker

        check_broker(environment.broker_url("worker"))
        yield Finding("Broker", "ok", "It answers.")
