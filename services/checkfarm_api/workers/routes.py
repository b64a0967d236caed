from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, Path

from checkfarm_api.attempts import leases
from checkfarm_api.compatibility import knows_browsers
from checkfarm_api.lab import CLAIMING, TheLab
from checkfarm_api.paging import Paged
from checkfarm_api.tokens.auth import Admin, ProjectToRead, WorkerCaller
from checkfarm_api.workers import draining, service
from checkfarm_core.devices import DeviceInfo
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
_KnowsBrowsers = Annotated[bool, Depends(knows_browsers)]


@router.get("/devices")
def list_devices(
    lab: TheLab, project: ProjectToRead, paging: Paged, knows: _KnowsBrowsers
) -> Page[LabDevice]:
    page = service.list_devices(lab, project, paging)
    return page if knows else page.model_copy(update={"items": _not_browsers(page.items)})


@router.get("/workers")
def list_workers(
    lab: TheLab, project: ProjectToRead, paging: Paged, knows: _KnowsBrowsers
) -> Page[Worker]:
    page = service.list_workers(lab, project, paging)
    items = [
        each.model_copy(update={"devices": _not_browsers(each.devices)}) for each in page.items
    ]
    return page if knows else page.model_copy(update={"items": items})


def _not_browsers(devices: Sequence[DeviceInfo]) -> list[DeviceInfo]:
    return [device for device in devices if device.kind != "browser"]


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
