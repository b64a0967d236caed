"""Removes old frames, videos, logs, builds, events, uploads and notices. Verdicts stay.

No row is left naming a missing blob, wherever a sweep stops, because of its order:

1. Old suites and settled heals stop naming their blobs.
2. A blob loses its row only if it was last used before the oldest remaining suite began, and no
   heal or owner keeps it. The same transaction lists it as doomed.
3. A doomed blob's bytes are deleted while its entry is locked. Whoever stores the same bytes
   again takes that lock first, in `reprieve`.
"""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from checkfarm_api.blobs.keeping import USE_GRAIN
from checkfarm_api.blobs.service import blob_key, retention_of
from checkfarm_api.blobs.store import INCOMING
from checkfarm_api.lab import Lab
from checkfarm_api.store.database import insert_new, now
from checkfarm_api.store.tables.access import ProjectRow
from checkfarm_api.store.tables.blobs import BlobRow, BuildRow, DoomedBlobRow, KeptBlobRow
from checkfarm_api.store.tables.notifications import DeliveryRow
from checkfarm_api.store.tables.recordings import HealRow
from checkfarm_api.store.tables.schedules import FiringRow
from checkfarm_api.store.tables.suites import AttemptRow, EventRow, SuiteRow
from checkfarm_api.upkeep.totals import ended_before, fold
from checkfarm_core.results import HealProposal

BATCH = 100
EXPIRED_NOTE = "This suite's frames, videos and logs have expired. Its verdicts and timings remain."
# A submission uses its build a little before its suite is made.
_MARGIN = USE_GRAIN + timedelta(hours=1)
_ABANDONED = timedelta(days=1)


@dataclass
class Pruned:
    suites: int = 0
    blobs: int = 0
    bytes: int = 0
    uploads: int = 0


class Stopped(Exception):
    """The process is ending. The next sweep goes on from here."""


class Sweep:
    """The caller holds the upkeep lock."""

    def __init__(self, lab: Lab, dry_run: bool, stopping: threading.Event | None = None) -> None:
        self._lab, self._database, self._dry_run = lab, lab.database, dry_run
        self._stopping = stopping or threading.Event()
        self._pruned = Pruned()

    def run(self) -> Pruned:
        with self._database.reading() as db:
            moment, projects = now(db), db.scalars(select(ProjectRow)).all()
        for project in projects:
            while self._going() and not self._dry_run and fold(self._database, project.name):
                pass
            cutoff = moment - retention_of(project, self._lab.settings)
            through = self._expire_suites(project, cutoff)
            under_review = self._expire_heals(project.name, cutoff)
            self._doom_blobs(project.name, through, cutoff, under_review)
            self._forget(FiringRow.id, _spent_firings(project.name, cutoff))
            self._forget(DeliveryRow.number, _spent_deliveries(project.name, cutoff))
        while self._going() and not self._dry_run and self._delete_doomed():
            pass
        for key, written_at in self._lab.blobs.listing(INCOMING):
            if self._going() and written_at < datetime.now(UTC) - _ABANDONED:
                self._pruned.uploads += 1
                if not self._dry_run:
                    self._lab.blobs.delete(key)
        return self._pruned

    def _going(self) -> bool:
        if self._stopping.is_set():
            raise Stopped
        return True

    def _expire_suites(self, project: ProjectRow, cutoff: datetime) -> int:
        """The number of the last suite that names no blobs."""
        through = project.expired_through
        while self._going():
            with self._database.reading() as db:
                suites = ended_before(db, project.name, through, cutoff)
            if not suites:
                break
            for suite in suites:
                if not self._dry_run:
                    self._expire(suite)
                through = suite.number
            self._pruned.suites += len(suites)
        return through

    def _expire(self, suite: SuiteRow) -> None:
        with self._database.writing() as db:
            if EXPIRED_NOTE not in suite.notes:
                db.get_one(SuiteRow, suite.number).notes = [*suite.notes, EXPIRED_NOTE]
            attempts = db.scalars(select(AttemptRow.id).filter_by(suite_id=suite.id)).all()
        for start in range(0, len(attempts), BATCH):
            self._going()
            with self._database.writing() as db:
                _strip_attempts(db, list(attempts[start : start + BATCH]))
        # The last event stays, so that a stream still ends with `suite_finished`.
        for start in range(0, suite.last_event, 10 * BATCH):
            self._going()
            old = EventRow.id < min(start + 10 * BATCH + 1, suite.last_event)
            with self._database.writing() as db:
                db.execute(delete(EventRow).where(EventRow.suite_id == suite.id, old))
        with self._database.writing() as db:
            db.get_one(ProjectRow, suite.project).expired_through = suite.number

    def _expire_heals(self, project: str, cutoff: datetime) -> set[str]:
        """The blobs that heals still name."""
        named: set[str] = set()
        last = 0
        while self._going():
            query = select(HealRow).where(HealRow.project == project, HealRow.number > last)
            with self._database.reading() as db:
                heals = db.scalars(query.order_by(HealRow.number).limit(BATCH)).all()
            if not heals:
                break
            for heal in heals:
                last, own = heal.number, _blobs_of(heal.proposal)
                waiting = heal.state == "waiting" and not heal.cleared
                if waiting or (heal.settled_at or heal.created_at) >= cutoff:
                    named |= own
                elif own and not self._dry_run:
                    with self._database.writing() as db:
                        row = db.get_one(HealRow, heal.number, with_for_update=True)
                        row.proposal = _without(row.proposal, _blobs_of(row.proposal))
        return named

    def _doom_blobs(self, project: str, through: int, cutoff: datetime, named: set[str]) -> None:
        remaining = (SuiteRow.project == project, SuiteRow.number > through)
        with self._database.reading() as db:
            oldest = db.scalar(select(func.min(SuiteRow.created_at)).where(*remaining))
        horizon = min(oldest or cutoff, cutoff) - _MARGIN
        kept = select(KeptBlobRow).filter_by(project=project, sha256=BlobRow.sha256).exists()
        unused = (
            select(BlobRow.sha256, BlobRow.size)
            .where(BlobRow.project == project, ~kept)
            .where(func.coalesce(BlobRow.used_at, BlobRow.created_at) < horizon)
            .order_by(BlobRow.sha256)
            .limit(BATCH)
            # Postgres looks again at a row that was used since the statement began.
            .with_for_update(skip_locked=True, of=BlobRow)
        )
        last = ""
        while self._going():
            with self._database.writing() as db:
                if not (found := db.execute(unused.where(BlobRow.sha256 > last)).all()):
                    return
                last = found[-1].sha256
                sizes = {sha: size for sha, size in found if sha not in named}
                if not self._dry_run:
                    _doom(db, project, list(sizes))
            self._pruned.blobs += len(sizes)
            self._pruned.bytes += sum(sizes.values())

    def _forget(self, key: InstrumentedAttribute[int], spent: ColumnElement[bool]) -> None:
        while self._going() and not self._dry_run:
            with self._database.writing() as db:
                if not (keys := db.scalars(select(key).where(spent).limit(BATCH)).all()):
                    return
                db.execute(delete(key.class_).where(key.in_(keys)))

    def _delete_doomed(self) -> bool:
        with self._database.writing() as db:
            due = select(DoomedBlobRow).where(DoomedBlobRow.due_at <= now(db)).limit(BATCH)
            doomed = db.scalars(due.with_for_update(skip_locked=True)).all()
            for blob in doomed:
                if db.get(BlobRow, (blob.project, blob.sha256)) is None:
                    self._lab.blobs.delete(blob_key(blob.project, blob.sha256))
                db.delete(blob)
        return bool(doomed)


def _spent_firings(project: str, cutoff: datetime) -> ColumnElement[bool]:
    """One that started a suite stays with it: nothing else shows that the suite is a schedule's.

    So does a schedule's last real try, which its next notice goes by.
    """
    later = aliased(FiringRow)
    is_superseded = select(later.id).where(
        later.project == project,
        later.schedule == FiringRow.schedule,
        later.id > FiringRow.id,
        later.state != "skipped",
    )
    return (
        (FiringRow.project == project)
        & FiringRow.state.in_(("skipped", "refused"))
        & (FiringRow.claimed_at < cutoff)
        & is_superseded.exists()
    )


def _spent_deliveries(project: str, cutoff: datetime) -> ColumnElement[bool]:
    is_done = DeliveryRow.state != "pending"
    return (DeliveryRow.project == project) & is_done & (DeliveryRow.created_at < cutoff)


def _doom(db: Session, project: str, shas: list[str]) -> None:
    for table in (BuildRow, BlobRow):
        db.execute(delete(table).where(table.project == project, table.sha256.in_(shas)))
    moment = now(db)
    for sha in shas:
        insert_new(db, DoomedBlobRow, project=project, sha256=sha, due_at=moment)


def _strip_attempts(db: Session, ids: list[str]) -> None:
    query = select(AttemptRow.id, AttemptRow.result, AttemptRow.evidence)
    for id_, *results in db.execute(query.where(AttemptRow.id.in_(ids))).all():
        bare = {
            column: _without(result, set(result.blobs()))
            for column, result in zip(("result", "evidence"), results, strict=True)
            if result and result.blobs()
        }
        if bare:
            db.execute(update(AttemptRow).filter_by(id=id_).values(bare))


def _blobs_of(proposal: HealProposal) -> set[str]:
    shots = filter(None, (proposal.before, proposal.after))
    return {sha for shot in shots for sha in (shot.frame, shot.tree) if sha}


def _without(value: Any, shas: set[str]) -> Any:
    """A copy in which no optional field, at any depth, names one of these."""
    if isinstance(value, tuple) and value and isinstance(value[0], BaseModel):
        return tuple(_without(item, shas) for item in value)
    if not isinstance(value, BaseModel):
        return value
    fields = type(value).model_fields
    return value.model_copy(
        update={
            name: None
            if isinstance(inner, str) and inner in shas and fields[name].default is None
            else _without(inner, shas)
            for name, inner in value
        }
    )
