"""The tools that run a suite, and answer with its id when it takes longer than the call."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from checkfarm import environment, reproducing
from checkfarm.labs import lab_for
from checkfarm.mcp import arguments
from checkfarm.mcp.answers import NEXT_STEPS, Answer, told
from checkfarm.mcp.context import Context
from checkfarm.mcp.jobs import Job, remember_root, root_of
from checkfarm.mcp.pull_requests import pull_request_answer, start_pull_request
from checkfarm.opening import open_lab
from checkfarm.output import Transcript, printable
from checkfarm.pull_requests import saved_plan
from checkfarm.running import collect
from checkfarm.schedules import schedules_of, show_schedules
from checkfarm_client import Lab, LabRefused
from checkfarm_client.failures import Failure, failures_in
from checkfarm_client.folder import ProjectFolder, nearest_root
from checkfarm_client.freshness import stale_builds
from checkfarm_client.impact.diffing import diff_from
from checkfarm_client.schedules import choose, run_published, schedule_document, selection_of
from checkfarm_client.suites import PreparedSuite, Selection, results_folder
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.suites import SuiteOptions

_MOST_FAILURES = 10
_REPRO_PLAN = "repro-plan.json"


def run_tests(context: Context, given: arguments.RunTests) -> Answer:
    def start() -> Job:
        if given.pr:
            return start_pull_request(context, given)
        place = context.place(given.path)
        sims = given.sims or context.sims
        options = SuiteOptions(
            retries=given.retries,
            parallel=given.parallel,
            a11y=given.a11y,
            replay="fresh" if given.fresh else "no_heal" if given.no_heal else "replay",
            simulators_only=True,
        )
        selection = Selection(
            [place], sims, given.locales, given.tags, failed=given.failed, options=options
        )
        return _start_suite(context, selection)

    return _answer(context, given, given.path, "run_tests", start)


def test_schedule(context: Context, given: arguments.Schedule) -> Answer:
    def start() -> Job:
        folder = ProjectFolder.find([context.place(given.path)])
        schedule = choose(schedules_of([folder.root]), None)
        if not environment.setting("SERVER"):
            return _start_suite(context, selection_of(folder, schedule))
        with environment.shared_lab("This") as lab:
            suite = run_published(lab, schedule.name)
        remember_root(suite.id, folder.root)
        return _resume(context, suite.id, None)

    if given.action == "run" or given.suite_id:
        return _answer(context, given, given.path, "test_schedule", start)
    schedules, said = schedules_of(context.places(given.path)), Transcript()
    show_schedules(schedules, said)
    return Answer(told(said.lines), schedule_document(schedules))


def repro_crash(context: Context, given: arguments.Repro) -> Answer:
    def start() -> Job:
        root, said = nearest_root(context.place(given.path)), Transcript()
        app = Path(given.app) if given.app else None
        if given.ips_path:
            crash = reproducing.read_crash_file(Path(given.ips_path), given.bundle)
        elif given.brief:
            crash = given.brief.as_crash()
            crash = crash.model_copy(update={"bundle": given.bundle or crash.bundle})
        else:
            name = "`sentry_json`" if given.sentry_json else "`crash_log`"
            text = given.sentry_json or given.crash_log or ""
            crash = reproducing.read_crash(text.encode(errors="replace"), name, given.bundle)

        def work(job: Job) -> Answer:
            plan = reproducing.plan_check(root, crash, app, given.launch_args, given.link, said)
            (folder := results_folder(root) / job.id).mkdir()
            (folder / _REPRO_PLAN).write_text(plan.model_dump_json(), encoding="utf-8")
            sims = given.sims or context.sims[:1]
            with reproducing.lab_to_reproduce(plan, app, sims, True) as (lab, prepared):
                job.submit(lab, prepared)
                return _finish(job, lab, root)

        return context.jobs.start(root, work)

    if given.path and not Path(given.path).is_dir():
        raise CheckfarmError(f"`path` {given.path} is not a folder. Name the project's.")
    return _answer(context, given, given.path, "repro_crash", start)


def _answer(
    context: Context,
    given: arguments.Waiting,
    path: str | None,
    tool: str,
    start: Callable[[], Job],
) -> Answer:
    deadline = time.monotonic() + given.timeout_s
    job = _resume(context, given.suite_id, path) if given.suite_id else start()
    return context.jobs.wait(job, deadline - time.monotonic(), tool)


def _start_suite(context: Context, selection: Selection) -> Job:
    root = ProjectFolder.find(selection.paths).root

    def work(job: Job) -> Answer:
        with lab_for(selection, None) as (lab, prepared):
            warning = _old_build(prepared)
            job.submit(lab, prepared)
            return _finish(job, lab, root, warning)

    return context.jobs.start(root, work)


def _old_build(prepared: PreparedSuite) -> str:
    """An agent that edits and runs, with no build between, would believe the pass."""
    with suppress(CheckfarmError):
        edited = diff_from(prepared.root, "HEAD").files
        if stale := stale_builds(prepared.root, prepared.checks, edited):
            return f"This may not have tested your edits. {stale[0]} Build it, or pass `pr`."
    return ""


def _resume(context: Context, suite_id: str, path: str | None) -> Job:
    def work(job: Job) -> Answer:
        root = root_of(suite_id) or nearest_root(context.place(path))
        if (plan := saved_plan(root, suite_id)) and not plan.submitted:
            return pull_request_answer(None, root, suite_id)
        with open_lab([root]) as (lab, _):
            try:
                lab.suite(suite_id)
            except LabRefused as error:
                if error.status != 404:
                    raise
                raise CheckfarmError(
                    f"The lab has no suite {suite_id}. If it was still getting ready when its "
                    "server ended, it never started. Call again without `suite_id`."
                ) from None
            return _finish(job, lab, root)

    return context.jobs.resume(suite_id, work)


def _finish(job: Job, lab: Lab, root: Path, warning: str = "") -> Answer:
    """What a suite was started for is told by the files that it left, in any process."""
    job.follow(lab)
    if saved_plan(root, job.id):
        return pull_request_answer(lab, root, job.id)
    said = Transcript()
    ran = collect(lab, root, job.id, said)
    if (plan := ran.reports.results.with_name(_REPRO_PLAN)).exists():
        answer = reproducing.conclude(
            lab, reproducing.Plan.model_validate_json(plan.read_bytes()), ran
        )
        reproducing.show_answer(answer, said := Transcript())
        then = f"After a fix, build, and call run_tests with the path {answer['check']}."
        return Answer(told(said.lines, then), answer)

    failures = failures_in(lab, ran.reports.results, _MOST_FAILURES)
    lines = [printable(line) for each in failures[:_MOST_FAILURES] for line in each.lines()]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"The report has {len(failures) - _MOST_FAILURES} more that did not pass.")
    document = {
        "status": "finished",
        "suite_id": job.id,
        "exit_code": ran.exit_code,
        "summary": ran.suite.summary.model_dump(),
        "failures": [_entry(each) for each in failures[:_MOST_FAILURES]],
        "failures_total": len(failures),
        "report": str(ran.reports.html),
        "junit": str(ran.reports.junit),
        "results": str(ran.reports.results),
        "url": ran.suite.url,
    }
    heading = f"Suite {job.id} finished with exit code {ran.exit_code}."
    paths = f"Report: {ran.reports.html}\nJUnit: {ran.reports.junit}"
    ending = warning, NEXT_STEPS[ran.exit_code]
    # Claude Code gives its model the document alone (claude-code#79944).
    document["message"] = told([heading, *said.lines], *ending)
    return Answer(told([heading, *said.lines, *lines], paths, *ending), document)


def _entry(failure: Failure) -> dict[str, Any]:
    entry = {key.rstrip("_"): value for key, value in asdict(failure).items()}
    return entry | {"frame": failure.frame and str(failure.frame)}
