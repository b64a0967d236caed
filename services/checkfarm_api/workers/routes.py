from typing import Annotated

from fastapi import APIRouter, Path

from checkfarm_api.attempts import leases
from checkfarm_api.compatibility import Vocabulary
from checkfarm_api.lab import CLAIMING, TheLab
from checkfarm_api.paging import Paged
from checkfarm_api.tokens.auth import Admin, ProjectToRead, WorkerCaller
from checkfarm_api.workers import draining, service
from checkfarm_core.wire.suites import Page
from checkfarm_core.wire.workers import (
    Claim,
    Heartbeat,
    HeartbeatReply,
    LabDevice,
    Lease,
    Registered,
    Registration,
    Worker,
)

router = APIRouter(tags=["workers"])

_DeviceId = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("/devices")
def list_devices(
    lab: TheLab, project: ProjectToRead, paging: Paged, known: Vocabulary
) -> Page[LabDevice]:
    return known.trim(service.list_devices(lab, project, paging))


@router.get("/workers")
def list_workers(
    lab: TheLab, project: ProjectToRead, paging: Paged, known: Vocabulary
) -> Page[Worker]:
    return known.trim(service.list_workers(lab, project, paging))


@router.post("/workers", status_code=201)
def register(lab: TheLab, caller: WorkerCaller, registration: Registration) -> Registered:
    """The same name is the same worker, restarted."""
    return service.register(lab, caller, registration)


@router.delete("/workers/{worker_id}", status_code=204)
def leave(lab: TheLab, caller: WorkerCaller, worker_id: str) -> None:
    service.leave(lab, caller, worker_id)


@router.post("/workers/{worker_id}/heartbeat")
def heartbeat(lab: TheLab, caller: WorkerCaller, worker_id: str, beat: Heartbeat) -> HeartbeatReply:
    """Renews the leases named. A 404 means: register again."""
    return service.heartbeat(lab, caller, worker_id, beat)


@router.post("/workers/{worker_id}/claims", dependencies=[CLAIMING])
def claim(lab: TheLab, caller: WorkerCaller, worker_id: str, claim: Claim) -> Lease:
    """A 409 means that the offer no longer stands."""
    return leases.claim(lab, caller, worker_id, claim)


@router.post("/workers/{worker_id}/drain", status_code=204)
def drain_worker(lab: TheLab, caller: Admin, worker_id: str) -> None:
    """Its running attempts finish. It stays drained when it registers again."""
    draining.set_worker(lab, caller, worker_id, drained=True)


@router.post("/workers/{worker_id}/restore", status_code=204)
def restore_worker(lab: TheLab, caller: Admin, worker_id: str) -> None:
    draining.set_worker(lab, caller, worker_id, drained=False)


@router.post("/devices/{device_id}/drain", status_code=204)
def drain_device(lab: TheLab, caller: Admin, device_id: _DeviceId) -> None:
    draining.set_device(lab, caller, device_id, drained=True)


@router.post("/devices/{device_id}/restore", status_code=204)
def restore_device(lab: TheLab, caller: Admin, device_id: _DeviceId) -> None:
    draining.set_device(lab, caller, device_id, drained=False)
