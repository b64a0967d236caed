from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from checkfarm_api.blobs.routes import get_blob
from checkfarm_api.errors import NotFound
from checkfarm_api.heals import queries
from checkfarm_api.heals.settling import settle
from checkfarm_api.lab import TheLab
from checkfarm_api.media_types import sends
from checkfarm_api.paging import Paged
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToReview, Reviewer, project_of
from checkfarm_core.wire import heals as wire
from checkfarm_core.wire.heals import Heal, HealState, Settled, Settlement
from checkfarm_core.wire.suites import Page

router = APIRouter(prefix="/heals", tags=["heals"])
mobster_router = APIRouter(prefix="/api/tests/heals", tags=["heals, as Mobster has them"])

_Branch = Annotated[
    str | None, Query(max_length=255, description="Only heals that it met. Default: any branch")
]


class ProjectSettlement(Settlement):
    project: str | None = Field(default=None, description="Its name")


@router.get("")
def list_heals(
    lab: TheLab,
    project: ProjectToRead,
    paging: Paged,
    branch: _Branch = None,
    state: Literal[HealState, "all"] = "waiting",
) -> Page[Heal]:
    """Oldest first."""
    with lab.database.reading() as db:
        return queries.list_heals(db, project, branch, None if state == "all" else state, paging)


@router.get("/{heal_id}")
def get_heal(lab: TheLab, project: ProjectToRead, heal_id: str) -> Heal:
    with lab.database.reading() as db:
        return queries.get_heal(db, project, heal_id)


@router.post("/settle")
def settle_heals(
    lab: TheLab, project: ProjectToReview, caller: Reviewer, settlement: Settlement
) -> Settled:
    """A 409 says who settled a heal first, or why it is stale."""
    return settle(lab, project, caller, settlement)


@mobster_router.get("")
def list_waiting(lab: TheLab, project: ProjectToRead, branch: _Branch = None) -> dict[str, Any]:
    with lab.database.reading() as db:
        return wire.listing(queries.waiting_heals(db, project, branch))


@mobster_router.get("/frame", response_class=StreamingResponse, responses=sends("image/*"))
def get_frame(lab: TheLab, project: ProjectToRead, path: str) -> StreamingResponse:
    """`path` is one of a waiting heal's `frames`."""
    with lab.database.reading() as db:
        heals = queries.waiting_heals(db, project, None)
    for shot in (shot for heal in heals for shot in (heal.before, heal.after)):
        if shot and shot.frame and wire.frame_path(shot) == path:
            return get_blob(lab, project, shot.frame)
    raise NotFound("No waiting heal names this frame.")


@mobster_router.post("")
def settle_waiting(
    lab: TheLab, named: ProjectToReview, caller: Reviewer, settlement: ProjectSettlement
) -> dict[str, Any]:
    project = project_of(caller, named if settlement.project is None else settlement.project)
    return wire.settling(settle(lab, project, caller, settlement))
