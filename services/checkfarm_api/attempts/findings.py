"""Keeps what a counted result adds to its project: a recording, and heals."""

import logging

from sqlalchemy.exc import DataError, IntegrityError
from sqlalchemy.orm import Session

from checkfarm_api.heals.staging import Unstageable, note_meeting, stage
from checkfarm_api.recordings.keys import lock_recordings
from checkfarm_api.recordings.service import keep_recording
from checkfarm_api.store.tables.suites import AttemptRow, SuiteRow, TaskRow
from checkfarm_core.results import AttemptResult
from checkfarm_core.verdicts import Verdict, couldnt_run
from checkfarm_core.wire.suites import HealLinks

log = logging.getLogger(__name__)


def keep_findings(
    db: Session, suite: SuiteRow, task: TaskRow, attempt: AttemptRow, result: AttemptResult
) -> AttemptResult:
    """The result as it counts. A pass whose heals nobody can review is no pass."""
    if result.outcome.verdict is not Verdict.PASSED:
        result = result.model_copy(update={"healed": ()})
    if suite.options.is_draft(task.check.file):
        # With no recording, it never heals either.
        return result.model_copy(update={"healed": (), "recording": None})
    if not (result.recording or result.healed or result.met_heal):
        return result
    lock_recordings(db, suite.project)
    basis = attempt.basis
    try:
        with db.begin_nested():
            # The meeting first: a new recording from the same attempt may clear that heal.
            met = note_meeting(db, suite, task, result.met_heal) if result.met_heal else None
            if result.recording and result.recording.steps:
                keep_recording(db, suite, task, basis, result.recording)
            healed = tuple(stage(db, suite, task, basis, proposal) for proposal in result.healed)
    except Unstageable as error:
        return _unstaged(result, str(error))
    except (DataError, IntegrityError) as error:
        if not result.healed:
            raise
        log.warning("Attempt %s has a heal that cannot be stored: %s", attempt.id, error.orig)
        return _unstaged(result, "the lab's database refused it")
    attempt.heals = HealLinks(healed=healed, met=met)
    attempt.recorded_afresh = basis.fresh and result.recording is not None
    return result


def _unstaged(result: AttemptResult, why: str) -> AttemptResult:
    reason = (
        f"A step healed, and the heal could not be kept for review: {why}. "
        "Run the check again, or record it again with --fresh."
    )
    outcome = couldnt_run("replay", reason)
    return result.model_copy(update={"outcome": outcome, "healed": (), "recording": None})
