"""Writes a crash's check, runs it, and compares the two crashes."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from checkfarm import environment
from checkfarm.labs import lab_for
from checkfarm.opening import open_lab
from checkfarm.output import Output
from checkfarm.running import Ran
from checkfarm_client import Lab
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.repro import routes
from checkfarm_client.repro.answers import answer_of
from checkfarm_client.repro.clues import clues_of
from checkfarm_client.repro.files import Repro
from checkfarm_client.suites import PreparedSuite, Selection
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.checks.project import FOLDER
from checkfarm_core.crashes.model import Crash
from checkfarm_core.crashes.reading import MAX_REPORT_BYTES, read_report
from checkfarm_core.errors import CheckfarmError, InvalidFiles
from checkfarm_core.models import Message
from checkfarm_core.results import AttemptResult
from checkfarm_core.wire.suites import SuiteOptions

_REPORT_SECONDS = 180


class Plan(Message):
    """All that the answer needs, so that another process can give it."""

    root: Path
    crash: Crash
    # None when the crash had a check already.
    route: routes.Route | None
    app: str | None
    arguments: tuple[str, ...]

    @property
    def repro(self) -> Repro:
        return Repro(self.root, self.crash)


def read_crash(data: bytes, name: str, bundle: str | None) -> Crash:
    crash = read_report(data, name)
    if crash.not_a_crash:
        raise CheckfarmError(f"{name} is {crash.not_a_crash}. It has no crash to reproduce.")
    return crash.model_copy(update={"bundle": bundle or crash.bundle})


def read_crash_file(report: Path, bundle: str | None) -> Crash:
    if not report.is_file():
        raise CheckfarmError(f"There is no file {report}. Name a crash report.")
    with report.open("rb") as file:
        return read_crash(file.read(MAX_REPORT_BYTES + 1), str(report), bundle)


def plan_check(
    root: Path,
    crash: Crash,
    app: Path | None,
    arguments: Sequence[str],
    link: str | None,
    output: Output,
) -> Plan:
    """Writes the crash's check, unless it has one."""
    checks = _checks_in(root)
    crash = _with_bundle(crash, checks)
    checks = [each for each in checks if each.check.app.bundle in (crash.bundle, None)]
    checks = [each for each in checks if not each.check.app.url]
    repro, route = Repro(root, crash), None
    written = _path_of(app, root, checks)
    if repro.check.exists():
        if link or arguments:
            raise CheckfarmError(
                f"{repro.check} exists. Put --link and --arg in its `launch`, or delete it."
            )
        output.line("This crash has a check already, which runs as it is.")
    else:
        route = routes.from_report(crash, link) or _found_route(crash, checks, root)
        repro.write_check(route, written, arguments)
        for note in route.notes:
            output.line(note)
    return Plan(root=root, crash=crash, route=route, app=written, arguments=tuple(arguments))


@contextmanager
def lab_to_reproduce(
    plan: Plan, app: Path | None, sims: Sequence[str], simulators_only: bool = False
) -> Iterator[tuple[Lab, PreparedSuite]]:
    options = SuiteOptions(retries=0, video=True, simulators_only=simulators_only)
    with ExitStack() as stack:
        try:
            selection = Selection([plan.repro.check], sims, app=app, options=options)
            lab, prepared = stack.enter_context(lab_for(selection, None))
        except CheckfarmError:
            # A check that cannot start would stop every suite of the project.
            if plan.route:
                plan.repro.check.unlink()
            raise
        # One run will do, whatever the matrix lists.
        first = prepared.request.sims or [str(prepared.simulators[0])]
        base = [build.facts.base_language for build in prepared.builds] or ["en"]
        request = prepared.request.model_copy(update={"sims": first, "locales": base[:1]})
        yield lab, replace(prepared, request=request)


def conclude(lab: Lab, plan: Plan, ran: Ran) -> dict[str, Any]:
    """The answer, as repro.json has it."""
    repro, route = plan.repro, plan.route
    task = lab.tasks(ran.suite.id)[0]
    if task.outcome is None:
        raise CheckfarmError(f"Suite {ran.suite.id} did not finish. Run `checkfarm repro` again.")
    result = _result_of(lab, json.loads(ran.reports.results.read_bytes()))
    seen = (
        read_report(lab.blob(result.crash), "The run's report") if result and result.crash else None
    )
    video = repro.keep("repro.mp4", lab.blob(result.video)) if result and result.video else None

    answer = answer_of(plan.crash, task.outcome, seen)
    tried = [step.action for step in (result.steps if result else ()) if step.mode != "dialog"]
    if route and route.source == "model" and answer.reproduction == "reproduced" and tried:
        # A model could call the step done without ever reaching the control.
        repro.write_check(replace(route, steps=tried), plan.app, plan.arguments)
    document = {
        "status": "finished",
        "suite_id": ran.suite.id,
        "reproduction": answer.reproduction,
        "note": answer.note,
        "exitCode": answer.exit_code,
        "check": str(repro.check),
        "brief": str(repro.keep("brief.json", plan.crash.model_dump_json(indent=1).encode())),
        "stepsTried": tried,
        "crash": seen.model_dump(mode="json", exclude_defaults=True) if seen else None,
        "video": str(video) if video else None,
        "report": str(ran.reports.html),
    }
    repro.keep("repro.json", json.dumps(document, indent=1).encode())
    return document


def show_answer(answer: dict[str, Any], output: Output) -> None:
    style = "bold green" if answer["exitCode"] == 0 else "bold yellow"
    output.line((f"{answer['reproduction'].capitalize()}.", style), f" {answer['note']}")
    for step in answer["stepsTried"]:
        output.line(f"  {step}")


def _checks_in(root: Path) -> Sequence[CheckFile]:
    try:
        return ProjectFolder.find([root / FOLDER]).load()[0].checks
    except InvalidFiles:
        raise
    except CheckfarmError:
        return []


def _with_bundle(crash: Crash, checks: Sequence[CheckFile]) -> Crash:
    """An old simulator's report has only the process's name."""
    if "." in crash.bundle:
        return crash
    bundles = {loaded.check.app.bundle for loaded in checks} - {None}
    if len(bundles) != 1:
        raise CheckfarmError("The report does not name the app's bundle id. Pass --bundle.")
    return crash.model_copy(update={"bundle": bundles.pop()})


def _path_of(app: Path | None, root: Path, checks: Sequence[CheckFile]) -> str | None:
    """The build as the check names it, which must be inside the project."""
    if app and app.resolve().is_relative_to(root.resolve()):
        return app.resolve().relative_to(root.resolve()).as_posix()
    return next((each.check.app.path for each in checks if each.check.app.path), None)


def _found_route(crash: Crash, checks: Sequence[CheckFile], root: Path) -> routes.Route:
    clues, route = clues_of(crash), None
    if checks and (clues.screens or clues.controls):
        with open_lab([root]) as (lab, _):
            route = routes.from_recordings(clues, lab.export_recordings(), checks)
    return route or routes.by_model(clues)


def _result_of(lab: Lab, results: dict[str, Any]) -> AttemptResult | None:
    """macOS writes a crash's report up to minutes late. The embedded lab has waited for it."""
    if not (runs := results["checks"][0]["results"][0]["runs"]):
        return None
    give_up = time.monotonic() + _REPORT_SECONDS * bool(environment.setting("SERVER"))
    while True:
        result = lab.attempt(runs[-1]["runId"]).result
        is_awaited = result and result.outcome.class_ == "app_crashed" and not result.crash
        if not is_awaited or time.monotonic() >= give_up:
            return result
        time.sleep(2)
