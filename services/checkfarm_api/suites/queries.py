"""Reads suites, always within one project."""

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import Session

from checkfarm_api.errors import NotFound
from checkfarm_api.store.tables.schedules import FiringRow
from checkfarm_api.store.tables.suites import AttemptRow, EventRow, SuiteRow, TaskRow
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import Event

EVENTS_AT_ONCE = 500
# Joins a task to the attempt that gave its verdict.
DECIDED_IT = (TaskRow.id == AttemptRow.task_id) & (TaskRow.decided_by == AttemptRow.number)
# A schedule's suite names the default branch, and is not one of that branch's own line of runs.
SCHEDULED = exists().where(FiringRow.suite_id == SuiteRow.id)


def suites_in(project: str) -> Select[SuiteRow]:
    return select(SuiteRow).where(SuiteRow.project == project)


def get_suite(db: Session, project: str, suite_id: str) -> SuiteRow:
    if (suite := db.scalar(suites_in(project).where(SuiteRow.id == suite_id))) is None:
        raise NotFound(f'The project "{project}" has no suite "{suite_id[:40]}".')
    return suite


def tasks_of(suite: SuiteRow) -> Select[TaskRow]:
    return select(TaskRow).where(TaskRow.suite_id == suite.id)


def unpassed_tasks(db: Session, suite: SuiteRow) -> list[TaskRow]:
    """In a strict suite, a flaky task is one of them. A draft never is."""
    unpassed = TaskRow.verdict != Verdict.PASSED
    query = tasks_of(suite).where(unpassed | TaskRow.flaky if suite.options.strict else unpassed)
    tasks = db.scalars(query.order_by(TaskRow.position))
    return [task for task in tasks if not suite.options.is_draft(task.check.file)]


def last_finished(
    db: Session, project: str, branch: str | None, any_branch: bool
) -> SuiteRow | None:
    """A schedule's, or one that ran nothing, is passed over, so that it hides no failure."""
    query = suites_in(project).where(SuiteRow.state == "finished", SuiteRow.total > 0, ~SCHEDULED)
    if not any_branch:
        query = query.filter_by(branch=branch)
    return db.scalar(query.order_by(SuiteRow.number.desc()).limit(1))


def events_after(db: Session, suite: SuiteRow, last_seen: int) -> list[Event]:
    query = select(EventRow.event).where(EventRow.suite_id == suite.id, EventRow.id > last_seen)
    return list(db.scalars(query.order_by(EventRow.id).limit(EVENTS_AT_ONCE)))
