"""Reads a finished suite's tasks, with what history needs of their attempts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import JSON, ColumnElement, select, type_coerce
from sqlalchemy.orm import Session

from checkfarm_api.history.fingerprints import Fault, fault_of
from checkfarm_api.store.tables.suites import AttemptRow, SuiteRow, TaskRow
from checkfarm_api.store.tables.workers import DeviceRow, WorkerRow
from checkfarm_core.results import AttemptResult
from checkfarm_core.verdicts import Outcome, Verdict

# A worker's word is taken for what a model cost, within reason.
_MOST_USD = 1000


class Try(NamedTuple):
    device_id: int
    worker: str
    key: str
    outcome: Outcome | None
    claimed_at: datetime
    # When its device was free for another.
    freed_at: datetime
    cost_usd: float


@dataclass(frozen=True)
class Ended:
    task: TaskRow
    at: datetime
    tries: Sequence[Try]
    # What its verdict came from, or what it failed on before it passed.
    fault: Fault | None


def ended_tasks(db: Session, suite: SuiteRow, *which: ColumnElement[bool]) -> list[Ended]:
    own = select(TaskRow).where(TaskRow.suite_id == suite.id, TaskRow.state == "finished", *which)
    ended = db.scalars(own.order_by(TaskRow.position))
    tasks = {task.id: task for task in ended if not suite.options.is_draft(task.check.file)}
    attempts = (
        select(AttemptRow.task_id, AttemptRow.number, AttemptRow.outcome)
        .add_columns(AttemptRow.device_id, WorkerRow.name, DeviceRow.key)
        .add_columns(AttemptRow.claimed_at, AttemptRow.released_at, AttemptRow.finished_at)
        # Left as JSON, since only a failure's is worth validating.
        .add_columns(type_coerce(AttemptRow.result, JSON).label("result"))
        .join(DeviceRow, DeviceRow.id == AttemptRow.device_id)
        .join(WorkerRow)
        .where(AttemptRow.task_id.in_(tasks))
        .order_by(AttemptRow.number)
    )
    tries: dict[str, list[Try]] = defaultdict(list)
    faults: dict[str, Fault] = {}
    for row in db.execute(attempts):
        task, end = tasks[row.task_id], row.released_at or row.finished_at or row.claimed_at
        place = (row.device_id, row.name, row.key)
        tries[task.id].append(Try(*place, row.outcome, row.claimed_at, end, _usd(row.result)))
        if task.verdict == Verdict.PASSED:
            is_cause = row.outcome and row.outcome.verdict is Verdict.FAILED
        else:
            is_cause = row.number == task.decided_by
        if is_cause:
            result = AttemptResult.model_validate(row.result) if row.result else None
            faults[task.id] = fault_of(row.outcome, result, task.target.device.virtual)
    return [
        Ended(task, task.finished_at or suite.created_at, tries[id_], _fault(task, faults.get(id_)))
        for id_, task in tasks.items()
    ]


def _fault(task: TaskRow, found: Fault | None) -> Fault | None:
    if task.outcome is None or task.outcome.class_ == "stopped":
        return None
    if found or task.verdict == Verdict.PASSED:
        return found
    return fault_of(task.outcome, None, task.target.device.virtual)


def _usd(result: dict[str, Any] | None) -> float:
    cost = (result or {}).get("replay", {}).get("cost_usd")
    return float(cost) if isinstance(cost, int | float) and 0 < cost <= _MOST_USD else 0
