from sqlalchemy import select
from sqlalchemy.orm import Session

from checkfarm_api.comparing import rules
from checkfarm_api.errors import Conflict
from checkfarm_api.lab import Lab
from checkfarm_api.store.tables.suites import AttemptRow, CheckRow, SuiteRow, TaskRow
from checkfarm_api.suites import queries
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.models import digest
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.comparing import SuiteComparison

MOST_CASES = 100
# These decide when a task runs, and not what it finds.
_INDIFFERENT = {"drafts", "parallel", "priority", "simulators_only", "supersede", "video"}
_VERDICTS = {0: Verdict.PASSED, 1: Verdict.FAILED, 2: Verdict.NEEDS_REVIEW}


def compare(
    lab: Lab, project: str, base_id: str, candidate_id: str, most: int = MOST_CASES
) -> SuiteComparison:
    if base_id == candidate_id:
        raise CheckfarmError(
            "Those are the same suite. Name the one before a fix, and the one after."
        )
    with lab.database.reading() as db:
        base, candidate = (_finished(db, project, each) for each in (base_id, candidate_id))
        cases = rules.compare_cases(_runs(db, base), _runs(db, candidate))
    reasons = _suite_obstacles(base, candidate) + rules.obstacles(cases)
    proofs = [] if reasons else rules.proofs(cases)
    comparable, verified = not reasons, "controlled_app_state" in proofs
    if comparable and not verified:
        is_clear = not any(c.observed_transition in ("regressed", "inconclusive") for c in cases)
        reasons.append(
            "No persisted value (`business`) failed and then passed."
            if is_clear
            else "A case regressed, or did not end as a pass or a failure."
        )
    return SuiteComparison(
        base_suite=base.id,
        candidate_suite=candidate.id,
        base_verdict=_VERDICTS.get(base.exit_code or 0, Verdict.COULDNT_RUN),
        candidate_verdict=_VERDICTS.get(candidate.exit_code or 0, Verdict.COULDNT_RUN),
        comparable=comparable,
        verified_fix=verified,
        screen_fix="controlled_screen" in proofs,
        crash_fix="controlled_crash" in proofs,
        proof=next(iter(proofs), "none"),
        reasons=reasons,
        cases=cases[:most],
        cases_total=len(cases),
        cases_truncated=len(cases) > most,
    )


def _finished(db: Session, project: str, suite_id: str) -> SuiteRow:
    suite = queries.get_suite(db, project, suite_id)
    if suite.state != "finished":
        raise Conflict(f"Suite {suite.id} has not finished. Wait for it.")
    return suite


def _suite_obstacles(base: SuiteRow, candidate: SuiteRow) -> list[str]:
    first, second = (suite.options.model_dump(exclude=_INDIFFERENT) for suite in (base, candidate))
    changed = ", ".join(key for key in first if first[key] != second[key])
    found = {
        f"The suites' options differ: {changed}.": bool(changed),
        "A suite was cancelled.": base.cancelled or candidate.cancelled,
        "A suite was repeated, so it has no one first attempt.": max(
            first["repeat"], second["repeat"]
        )
        > 1,
    }
    return [reason for reason, applies in found.items() if applies]


def _runs(db: Session, suite: SuiteRow) -> dict[rules.Key, rules.Run]:
    checks = select(CheckRow.id, CheckRow.written).filter_by(suite_id=suite.id)
    # Where the build lay is not a part of what the check asks.
    written = {id_: digest(each | {"app": None}) for id_, each in db.execute(checks)}
    failures = (
        select(AttemptRow.task_id, AttemptRow.result)
        .join(TaskRow, queries.DECIDED_IT)
        .where(AttemptRow.suite_id == suite.id, TaskRow.verdict == Verdict.FAILED)
    )
    unmet = {
        task_id: [each for each in result.expectations if each.held is False]
        for task_id, result in db.execute(failures.execution_options(yield_per=100))
        if result
    }
    runs = {}
    for task in db.scalars(queries.tasks_of(suite).order_by(TaskRow.position)):
        check, wrong = task.check, unmet.get(task.id, [])
        assert task.outcome
        runs[check.file, check.variant or "", task.target.device.name, task.locale] = rules.Run(
            task_id=task.id,
            check=check.name,
            outcome=task.outcome,
            written=digest(written[check.id], check.bundle, check.resets),
            assets=digest(check.assets or {}),
            build=check.build.id if check.build else None,
            attempts=task.attempts,
            healed=task.replay == "healed" or bool(task.heals and task.heals.met),
            quarantined=check.quarantined,
            fields=[each.expected for each in wrong if each.scope == "business"],
            expectations=[each.expected for each in wrong if each.scope != "business"],
        )
    return runs
