from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from checkfarm_api.assets import approvals, service
from checkfarm_api.lab import TheLab
from checkfarm_api.media_types import TAKES_BYTES
from checkfarm_api.paging import Paged
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToReview, ProjectToSubmit, Reviewer
from checkfarm_core.wire.assets import Approval, Hashes
from checkfarm_core.wire.suites import Page

router = APIRouter(tags=["assets"])


@router.post("/assets/missing")
def missing_assets(lab: TheLab, project: ProjectToSubmit, asked: Hashes) -> Hashes:
    """Those of these that must be uploaded."""
    return Hashes(hashes=service.missing(lab, project, asked.hashes))


@router.post("/assets", status_code=201, openapi_extra=TAKES_BYTES)
async def upload_asset(lab: TheLab, project: ProjectToSubmit, request: Request) -> Hashes:
    """A seed file, a photo, a push payload or a snapshot's baseline."""
    return Hashes(
        hashes=[await run_in_threadpool(service.store, lab, project, await request.body())]
    )


@router.get("/snapshots")
def list_approvals(lab: TheLab, project: ProjectToRead, paging: Paged) -> Page[Approval]:
    return approvals.list_approvals(lab, project, paging)


@router.post("/snapshots/{attempt_id}/approve")
def approve_snapshot(
    lab: TheLab, caller: Reviewer, project: ProjectToReview, attempt_id: str
) -> Approval:
    """The screen that this attempt ended on passes from now on."""
    return approvals.approve(lab, caller, project, attempt_id)
