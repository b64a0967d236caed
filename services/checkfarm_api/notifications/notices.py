"""Decides who hears of an ended suite or a refused firing, and puts that in the outbox."""

import secrets
from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from checkfarm_api.heals.queries import heals_waiting_from
from checkfarm_api.history.causes import suite_causes
from checkfarm_api.lab import Lab
from checkfarm_api.notifications import wording
from checkfarm_api.schedules.queries import firings_of
from checkfarm_api.settings import LabSettings
from checkfarm_api.store.database import now
from checkfarm_api.store.tables.notifications import DeliveryRow, WatchRow
from checkfarm_api.store.tables.schedules import FiringRow, PublicationRow
from checkfarm_api.store.tables.suites import CheckRow, SuiteRow
from checkfarm_api.suites.queries import SCHEDULED, suites_in, unpassed_tasks
from checkfarm_api.suites.rerunning import RERUN_NOTE
from checkfarm_core.checks.notifications import Rule
from checkfarm_core.wire.notifications import NoticeEvent, NoticeType

# How far back the suite before is looked for.
_MOST_EARLIER = 50


def ended_watches(db: Session) -> list[str]:
    ended = select(WatchRow.suite_id).join(SuiteRow).where(SuiteRow.finished_at.is_not(None))
    return list(db.scalars(ended.order_by(SuiteRow.finished_at).limit(100)))


def tell_ending(lab: Lab, suite_id: str) -> None:
    """Whichever process deletes the suite's watch adds its deliveries."""
    event = None
    with lab.database.reading() as db:
        if (watch := db.get(WatchRow, suite_id)) is None:
            return
        suite = db.scalars(select(SuiteRow).filter_by(id=suite_id)).one()
        firing = db.scalar(select(FiringRow).filter_by(suite_id=suite_id))
        heals = heals_waiting_from(db, suite)
        type_: NoticeType = "suite.failed"
        if not (suite.exit_code or heals):
            type_ = "suite.fixed" if _follows_trouble(db, suite, firing) else "suite.passed"
    rules = [] if _was_called_off(suite) else _wanting(watch.rules.items, type_)
    if rules:
        causes = suite_causes(lab.database, suite.project, suite.id) if suite.exit_code else []
        event = wording.of_suite(lab.settings, type_, suite, firing, causes, heals)
    with lab.database.writing() as db:
        mine = delete(WatchRow).filter_by(suite_id=suite_id).returning(WatchRow.suite_id)
        if db.scalar(mine) and event:
            _enqueue(db, rules, event)


def tell_refusal(
    db: Session, settings: LabSettings, firing: FiringRow, published: PublicationRow
) -> None:
    event = wording.of_refusal(settings, firing, published.facts)
    _enqueue(db, _wanting(published.rules.items, event.type), event)


def _wanting(rules: Iterable[Rule], type_: NoticeType) -> list[Rule]:
    occasion = {"suite.passed": "always", "suite.fixed": "fix"}.get(type_, "fail")
    return [rule for rule in rules if occasion in rule.on or "always" in rule.on]


def _enqueue(db: Session, rules: Iterable[Rule], event: NoticeEvent) -> None:
    moment = now(db)
    db.add_all(
        DeliveryRow(
            id=f"msg_{secrets.token_hex(12)}",
            project=event.data.project,
            kind=rule.kind,
            destination=rule.destination,
            event=event,
            created_at=moment,
            next_at=moment,
        )
        for rule in rules
    )


def _was_called_off(suite: SuiteRow) -> bool:
    """--fail-fast cancels a suite too, and that one is news."""
    stopped_itself = any(note.startswith("The suite stopped at its first") for note in suite.notes)
    return suite.cancelled and not stopped_itself


def _follows_trouble(db: Session, suite: SuiteRow, firing: FiringRow | None) -> bool:
    if firing is None:
        return _mends(db, suite, _earlier_on_its_branch(db, suite))
    earlier = firings_of(firing.project, firing.schedule)
    earlier = earlier.where(FiringRow.id < firing.id, FiringRow.state != "skipped")
    told = [
        each.suite
        for each in db.scalars(earlier.order_by(FiringRow.id.desc()).limit(_MOST_EARLIER))
        if not (_was_called_off(each.suite) if each.suite else each.by_hand)
    ]
    # A firing with no suite was refused, so starting at all is the fix.
    return told[:1] == [None] or _mends(db, suite, filter(None, told))


def _earlier_on_its_branch(db: Session, suite: SuiteRow) -> list[SuiteRow]:
    earlier = suites_in(suite.project).where(
        SuiteRow.branch == suite.branch,
        SuiteRow.number < suite.number,
        SuiteRow.finished_at.is_not(None),
        ~SCHEDULED,
    )
    return [
        each
        for each in db.scalars(earlier.order_by(SuiteRow.number.desc()).limit(_MOST_EARLIER))
        # Nobody heard how such a suite ended.
        if not (_was_called_off(each) or any(note.startswith(RERUN_NOTE) for note in each.notes))
    ]


def _mends(db: Session, suite: SuiteRow, newest_first: Iterable[SuiteRow]) -> bool:
    """Passing other checks than those that failed mends nothing, and nor does a quarantine."""
    files = _files(db, suite) - {task.check.file for task in unpassed_tasks(db, suite)}
    for each in newest_first:
        unpassed = unpassed_tasks(db, each)
        if any(t.check.file in files and not t.check.quarantined for t in unpassed):
            return True
        # What failed under a quarantine may have broken before it.
        if still := files & {task.check.file for task in unpassed}:
            files = still
        elif files & _files(db, each):
            return False
    return False


def _files(db: Session, suite: SuiteRow) -> set[str]:
    return set(db.scalars(select(CheckRow.file).filter_by(suite_id=suite.id)))
