from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from checkfarm_api.compatibility import Vocabulary
from checkfarm_api.history import causes, service, sheets
from checkfarm_api.lab import TheLab
from checkfarm_api.media_types import sends
from checkfarm_api.paging import Paged
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToReview, Reader, Reviewer
from checkfarm_core.wire.history import (
    CheckHistory,
    Day,
    DeviceUse,
    FailureCause,
    HistoryPage,
    NewCauseNote,
    Overview,
)
from checkfarm_core.wire.suites import Page

router = APIRouter(prefix="/history", tags=["history"])

_Days = Annotated[int, Query(ge=1, le=366, description="The period, which ends today in UTC")]
_Branch = Annotated[str | None, Query(max_length=1000)]
_OR_CSV = sends("text/csv")


async def _wants_csv(request: Request, format: Literal["json", "csv"] | None = None) -> bool:
    return format == "csv" if format else request.headers.get("accept", "").startswith("text/csv")


_Csv = Annotated[bool, Depends(_wants_csv)]


def _csv(request: Request, name: str, text: str, cursor: str | None = None) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    if cursor:
        following = request.url.include_query_params(cursor=cursor)
        headers["Link"] = f'<{following.path}?{following.query}>; rel="next"'
    return Response(text, media_type="text/csv", headers=headers)


@router.get("", response_model=HistoryPage, responses=_OR_CSV)
def list_history(
    lab: TheLab,
    project: ProjectToRead,
    wanted: Annotated[service.Filter, Depends()],
    paging: Paged,
    csv: _Csv,
    request: Request,
    known: Vocabulary,
) -> HistoryPage | Response:
    """A row for each check, device and locale, flaky first. A CSV's next page is in `Link`."""
    page = service.list_history(lab.database, project, wanted, paging)
    if csv:
        return _csv(request, "history", sheets.history_csv(page.items), page.next_cursor)
    return known.trim(page)


@router.get("/checks/{series_id}")
def get_history(
    lab: TheLab, project: ProjectToRead, series_id: str, branch: _Branch = None
) -> CheckHistory:
    return service.get_history(lab.database, project, series_id, branch)


@router.get("/overview")
def overview(
    lab: TheLab,
    project: ProjectToRead,
    known: Vocabulary,
    days: _Days = 30,
    virtual: bool | None = None,
) -> Overview:
    """Of real devices, unless `virtual` is set or only virtual ones have run."""
    return known.trim(service.overview(lab.database, project, days, virtual))


@router.get("/days", response_model=Page[Day], responses=_OR_CSV)
def list_days(
    lab: TheLab,
    project: ProjectToRead,
    csv: _Csv,
    request: Request,
    days: _Days = 30,
    virtual: bool | None = None,
) -> Page[Day] | Response:
    found = service.list_days(lab.database, project, days, virtual)
    return _csv(request, "days", sheets.days_csv(found)) if csv else Page(items=found)


@router.get("/devices", response_model=Page[DeviceUse], responses=_OR_CSV)
def device_use(
    lab: TheLab,
    caller: Reader,
    project: ProjectToRead,
    paging: Paged,
    csv: _Csv,
    request: Request,
    days: _Days = 7,
    all_projects: bool = False,
) -> Page[DeviceUse] | Response:
    if all_projects:
        caller.require_whole_lab("Reading every project's use")
    page = service.device_use(lab.database, None if all_projects else project, paging, days)
    if csv:
        return _csv(request, "devices", sheets.devices_csv(page.items), page.next_cursor)
    return page


@router.get("/causes", response_model=Page[FailureCause], responses=_OR_CSV)
def list_causes(
    lab: TheLab,
    project: ProjectToRead,
    paging: Paged,
    csv: _Csv,
    request: Request,
    days: _Days = 30,
    virtual: bool | None = None,
) -> Page[FailureCause] | Response:
    page = causes.list_causes(lab.database, project, paging, days, virtual)
    if csv:
        return _csv(request, "causes", sheets.causes_csv(page.items), page.next_cursor)
    return page


@router.get("/suites/{suite_id}/causes", response_model=Page[FailureCause], responses=_OR_CSV)
def suite_causes(
    lab: TheLab, project: ProjectToRead, suite_id: str, csv: _Csv, request: Request
) -> Page[FailureCause] | Response:
    """All of them in one page, the widest first."""
    found = causes.suite_causes(lab.database, project, suite_id)
    return _csv(request, "causes", sheets.causes_csv(found)) if csv else Page(items=found)


@router.get("/causes/{cause_id}")
def get_cause(lab: TheLab, project: ProjectToRead, cause_id: str, days: _Days = 30) -> FailureCause:
    return causes.get_cause(lab.database, project, cause_id, days)


@router.put("/causes/{cause_id}/note")
def set_note(
    lab: TheLab, caller: Reviewer, project: ProjectToReview, cause_id: str, note: NewCauseNote
) -> FailureCause:
    return causes.set_note(lab.database, project, cause_id, note, caller.name)


@router.delete("/causes/{cause_id}/note")
def remove_note(
    lab: TheLab, caller: Reviewer, project: ProjectToReview, cause_id: str
) -> FailureCause:
    return causes.set_note(lab.database, project, cause_id, None, caller.name)
