"""Reads heals, always within one project."""

import json

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from checkfarm_api.errors import NotFound
from checkfarm_api.paging import Paging
from checkfarm_api.recordings.keys import RecordingKey
from checkfarm_api.store.tables.recordings import HealBranchRow, HealRow
from checkfarm_api.store.tables.suites import CheckRow, SuiteRow, TaskRow
from checkfarm_core.recordings import Form
from checkfarm_core.wire.heals import Heal, HealState
from checkfarm_core.wire.suites import HealedStep, Page


def heals_in(project: str, branch: str | None = None) -> Select[HealRow]:
    query = select(HealRow).where(HealRow.project == project)
    return query if branch is None else query.where(HealRow.branches.any(branch=branch))


def get_heal(db: Session, project: str, heal_id: str, branch: str | None = None) -> Heal:
    if (row := db.scalar(heals_in(project, branch).where(HealRow.id == heal_id))) is None:
        where = "" if branch is None else f' on the branch "{branch}"'
        raise NotFound(
            f'The project "{project}" has no heal "{heal_id[:40]}"{where}. '
            "`checkfarm heals` lists them."
        )
    return heal_view(db, row, branch)


def waiting_heals(db: Session, project: str, branch: str | None) -> list[Heal]:
    query = heals_in(project, branch).filter_by(state="waiting", cleared=None)
    heals = [heal_view(db, row, branch) for row in db.scalars(query.order_by(HealRow.number))]
    return [heal for heal in heals if heal.state == "waiting"]


def list_heals(
    db: Session, project: str, branch: str | None, state: HealState | None, paging: Paging
) -> Page[Heal]:
    """A page may be short, since only a heal's view says whether its check was edited."""
    query = heals_in(project, branch)
    if state == "stale":
        query = query.filter_by(state="waiting")
    elif state == "cleared":
        query = query.where(HealRow.cleared.is_not(None))
    elif state:
        query = query.filter_by(state=state, cleared=None)
    page = paging.page(db, query, HealRow.number, lambda row: heal_view(db, row, branch))
    items = [heal for heal in page.items if state in (None, heal.state)]
    return Page(items=items, next_cursor=page.next_cursor)


def heal_view(db: Session, row: HealRow, branch: str | None = None) -> Heal:
    """As `branch` sees it. With none, it is stale only when it is so on every branch."""
    own = [each for each in row.branches if branch in (None, each.branch)]
    state: HealState = row.state
    outdated = row.cleared
    if outdated:
        state = "stale" if state == "waiting" else "cleared"
    elif state == "waiting":
        if current := [each for each in own if _still_has_step(db, row, each)]:
            own = current
        else:
            state, outdated = "stale", "the check's steps have been edited"
    latest = max(own, key=lambda each: each.check_id)
    shown = row.proposal.model_dump(exclude={"form"})
    return Heal(
        **shown,
        id=row.id,
        file=row.file,
        check=latest.check.name,
        state=state,
        virtual=row.virtual,
        devices=tuple(each.device for each in row.devices),
        branches=tuple(each.branch for each in row.branches),
        suite_id=row.suite_id,
        created_at=row.created_at,
        decision=row.decision,
        outdated=outdated,
        path_key=latest.path_key,
        env=json.loads(latest.check.env),
    )


def _still_has_step(db: Session, heal: HealRow, met: HealBranchRow) -> bool:
    """Whether the check does, as it was last submitted on that branch with the same `env`."""
    keys = db.scalar(
        select(CheckRow.step_keys)
        .join(SuiteRow)
        .where(SuiteRow.project == heal.project)
        .where(func.coalesce(SuiteRow.branch, "") == met.branch)
        .where(CheckRow.file == heal.file, CheckRow.env == met.check.env)
        .order_by(CheckRow.id.desc())
        .limit(1)
    )
    return keys is None or met.path_key in keys


def form_for(heal: HealRow, key: RecordingKey) -> Form:
    """A screen differs between devices, so the form that this one made is the best."""
    own = next((each.form for each in heal.devices if each.device == key.device), None)
    return own or heal.proposal.form


def heals_waiting_from(db: Session, suite: SuiteRow) -> list[tuple[str, HealedStep]]:
    """Those that the suite proposed or met, each with its check's name."""
    own = (TaskRow.suite_id == suite.id, TaskRow.heals.is_not(None), ~CheckRow.quarantined)
    met = {
        step.id: (name, step)
        for name, links in db.execute(
            select(CheckRow.name, TaskRow.heals).join(TaskRow).where(*own)
        )
        if links
        for step in filter(None, (*links.healed, links.met))
    }
    waiting = select(HealRow.id).filter_by(project=suite.project, state="waiting", cleared=None)
    ids = db.scalars(waiting.order_by(HealRow.number)) if met else ()
    return [met[heal_id] for heal_id in ids if heal_id in met]
