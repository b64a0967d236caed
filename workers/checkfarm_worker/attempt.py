"""Gives the engine what one attempt needs: planners, string tables and the operator's settings."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from checkfarm_core.devices import DeviceInfo
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.locales.tables import Tables, read_tables_with_notes
from checkfarm_core.locales.translator import Translator
from checkfarm_core.results import AttemptResult
from checkfarm_core.verdicts import Verdict, couldnt_run
from checkfarm_core.wire.workers import Assignment
from checkfarm_worker.audits.auditor import RuleAuditor
from checkfarm_worker.backend import Backend
from checkfarm_worker.engine.device import App, Device
from checkfarm_worker.engine.job import Job
from checkfarm_worker.engine.run import FinishedAttempt, run_check
from checkfarm_worker.engine.timing import Timing
from checkfarm_worker.planners.literal import LiteralPlanner
from checkfarm_worker.planners.model.planner import ChatPlanner
from checkfarm_worker.settings import EngineSettings

__all__ = ["FinishedAttempt", "run_attempt"]


def run_attempt(
    assignment: Assignment,
    info: DeviceInfo,
    device: Device,
    app: Path | None,
    guard: Callable[[], None],
    timing: Timing | None = None,
    assets: Path = Job.assets,
) -> FinishedAttempt:
    """Never raises: whatever goes wrong is the result."""
    try:
        settings = EngineSettings()
        backend = Backend(settings.allowed_prefixes)
        tables, notes = read_tables_with_notes(app) if app and assignment.locale else ({}, [])
        job = _job(assignment, info, device, app, backend, tables)
        timing = timing or replace(device.timing, patience=job.check.timeout or Timing.patience)
        job = replace(job, guard=guard, timing=timing, assets=assets)
        finished = _run_with_model(job, assignment, info, settings)
        noted = finished.result.model_copy(update={"notes": (*finished.result.notes, *notes)})
        return replace(finished, result=noted)
    except (CheckfarmError, OSError) as error:
        outcome = couldnt_run("environment", f"The attempt could not begin. {error}")
    except Exception as error:
        # Only its type: the text of an unforeseen error could hold a secret.
        outcome = couldnt_run("internal", f"checkfarm itself failed ({type(error).__name__}).")
    return FinishedAttempt(AttemptResult(outcome=outcome), {})


def _job(
    assignment: Assignment,
    info: DeviceInfo,
    device: Device,
    app: Path | None,
    backend: Backend,
    tables: Tables,
) -> Job:
    locale, base = assignment.locale, assignment.base_language
    return Job(
        check=assignment.check,
        app=App(assignment.bundle, app, locale=locale),
        device=device,
        literal=LiteralPlanner(),
        backend=backend,
        translator=Translator.between(base, locale, tables, assignment.catalogs),
        secrets=assignment.secrets,
        values=assignment.values,
        snapshot_path=assignment.snapshot_path,
        update_snapshots=assignment.update_snapshots,
        video=assignment.video,
        replay=assignment.replay,
        recording=assignment.recording,
        heals=assignment.heals,
        disposable=info.kind != "iphone",
    )


def _run_with_model(
    job: Job, assignment: Assignment, info: DeviceInfo, settings: EngineSettings
) -> FinishedAttempt:
    try:
        choice = settings.choose_model()
    except CheckfarmError as problem:
        return _with_model_problem(_run(job, assignment, info), problem)
    if choice is None:
        return _run(job, assignment, info)
    with closing(ChatPlanner(choice, job.guard, job.timing)) as planner:
        return _run(replace(job, model=planner), assignment, info)


def _run(job: Job, assignment: Assignment, info: DeviceInfo) -> FinishedAttempt:
    check = assignment.check
    can_run_twice = info.resettable and check.reset_level != "none" and check.repeatable
    if assignment.record_first and job.translator.foreign and job.check.flow and can_run_twice:
        return _record_then_replay(job, assignment)
    return run_check(_audited(job, assignment))


def _audited(job: Job, assignment: Assignment) -> Job:
    check, asked, locale = job.check, assignment.a11y, assignment.locale
    if not (locale or check.audit or check.strictness(asked)):
        return job
    auditor = RuleAuditor(
        check, asked, job.app.path, job.translator, locale, assignment.base_language, job.recording
    )
    return replace(job, auditor=auditor)


def _with_model_problem(finished: FinishedAttempt, problem: CheckfarmError) -> FinishedAttempt:
    """The check ran as if no model were set. Where one might have helped, it says why."""
    result, why = finished.result, f"The model's settings were left out. {problem}"
    if result.outcome.class_ == "model":
        outcome = couldnt_run("model", f"{why} {result.outcome.reason}")
        result = result.model_copy(update={"outcome": outcome})
    elif result.outcome.verdict is not Verdict.PASSED:
        result = result.model_copy(update={"notes": (*result.notes, why)})
    return replace(finished, result=result)


def _record_then_replay(job: Job, assignment: Assignment) -> FinishedAttempt:
    """Only the base language records, and this suite does not run in it."""
    base = assignment.base_language
    in_base = replace(job.app, locale=base)
    # The baseline is the locale's, so the base language's screen is not held to it.
    first = run_check(
        replace(job, app=in_base, translator=Translator(), video=False, update_snapshots=True)
    )
    if first.result.outcome.class_ in ("unknown_outcome", "stopped", "budget"):
        return first
    recording = first.result.recording
    # `max_usd` is for the attempt, so the second run gets what the first one left.
    left = max(job.check.budget.max_usd - first.result.replay.cost_usd, 0)
    budget = job.check.budget.model_copy(update={"max_usd": left})
    job = replace(job, check=job.check.model_copy(update={"budget": budget}))
    job = replace(job, recording=recording, replay="replay") if recording else job
    finished = run_check(_audited(job, assignment))
    note = f"It first ran in the base language ({base}), " + (
        "which recorded its path." if recording else "which left no recording."
    )
    replay = finished.result.replay
    cost_usd = replay.cost_usd + first.result.replay.cost_usd
    update = {
        "recording": recording,
        "notes": (*finished.result.notes, note),
        "replay": replay.model_copy(update={"cost_usd": cost_usd}),
    }
    return replace(finished, result=finished.result.model_copy(update=update))
