from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sse_starlette import EventSourceResponse

from checkfarm_api.lab import Lab, TheLab
from checkfarm_api.limits import is_multipart
from checkfarm_api.media_types import sends
from checkfarm_api.paging import Paged
from checkfarm_api.store.tables.suites import SuiteRow, TaskRow
from checkfarm_api.suites import forms, queries, service, submission
from checkfarm_api.suites.rerunning import rerun_failures
from checkfarm_api.suites.views import suite_view, task_view
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToSubmit
from checkfarm_core.checks.loading import Files
from checkfarm_core.checks.schema import check_schema
from checkfarm_core.links import Links
from checkfarm_core.wire.suites import Page, Suite, SuiteRequest, Task

router = APIRouter(tags=["suites"])

_Key = Annotated[str | None, Header(min_length=1, max_length=255)]


def _submission_body() -> dict[str, Any]:
    """For OpenAPI. The route reads its own body, since it takes two media types."""
    schema = SuiteRequest.model_json_schema()
    parts = schema.pop("$defs")
    schema["properties"] |= {"options": parts["SuiteOptions"], "git": parts["GitFacts"]}
    fields = {name: {"type": "string"} for name in forms.FIELDS}
    fields |= {name: {"type": "string", "format": "binary"} for name in ("project", "app")}
    form = {"type": "object", "properties": fields, "required": ["project"]}
    content = {"application/json": {"schema": schema}, "multipart/form-data": {"schema": form}}
    return {"requestBody": {"required": True, "content": content}}


async def _read_submission(lab: Lab, project: str, http: Request) -> tuple[SuiteRequest, Files]:
    try:
        if is_multipart(http.headers):
            async with http.form(max_files=4) as form:
                fields, files = await run_in_threadpool(forms.read_form, lab, project, form)
            return SuiteRequest.model_validate(fields), files
        request = SuiteRequest.model_validate_json(await http.body())
        return request, request.files
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None


@router.post("/suites", status_code=201, openapi_extra=_submission_body())
async def submit(
    lab: TheLab,
    project: ProjectToSubmit,
    http: Request,
    idempotency_key: _Key = None,
) -> Suite:
    request, files = await _read_submission(lab, project, http)
    made = await run_in_threadpool(submission.submit, lab, project, request, files, idempotency_key)
    return _linked(lab, http, made)


def _linked(lab: Lab, http: Request, suite: Suite) -> Suite:
    """An embedded lab's address ends with its command, so it gives none."""
    if lab.settings.scope:
        return suite
    links = Links(suite.project, str(lab.settings.public_url or http.base_url))
    return suite.model_copy(update={"url": links.suite(suite.id)})


@router.get("/suites")
def list_suites(lab: TheLab, project: ProjectToRead, http: Request, paging: Paged) -> Page[Suite]:
    """Newest first."""
    with lab.database.reading() as db:
        suites = queries.suites_in(project)
        page = paging.page(db, suites, SuiteRow.number, suite_view, newest_first=True)
    return page.model_copy(update={"items": [_linked(lab, http, each) for each in page.items]})


@router.get("/suites/{suite_id}")
async def get_suite(
    lab: TheLab,
    project: ProjectToRead,
    http: Request,
    suite_id: str,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for its end")] = 0,
) -> Suite:
    return _linked(lab, http, await service.wait_for(lab, project, suite_id, wait))


@router.get("/suites/{suite_id}/tasks")
def list_tasks(lab: TheLab, project: ProjectToRead, suite_id: str, paging: Paged) -> Page[Task]:
    with lab.database.reading() as db:
        tasks = queries.tasks_of(queries.get_suite(db, project, suite_id))
        return paging.page(db, tasks, TaskRow.position, task_view)


@router.get(
    "/suites/{suite_id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses=sends("text/event-stream"),
)
def events(
    lab: TheLab,
    project: ProjectToRead,
    suite_id: str,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> EventSourceResponse:
    """Server-sent events, from the suite's start or after Last-Event-ID."""
    service.get_suite(lab, project, suite_id)

    async def stream() -> AsyncIterator[dict[str, str]]:
        async for event in service.follow(lab, project, suite_id, last_event_id):
            yield {"id": str(event.id), "data": event.model_dump_json()}

    return EventSourceResponse(stream(), ping=5)


@router.post("/suites/{suite_id}/cancel")
def cancel(lab: TheLab, project: ProjectToSubmit, http: Request, suite_id: str) -> Suite:
    return _linked(lab, http, service.cancel(lab, project, suite_id))


@router.post("/suites/{suite_id}/rerun", status_code=201)
def rerun(
    lab: TheLab,
    project: ProjectToSubmit,
    http: Request,
    suite_id: str,
    idempotency_key: _Key = None,
) -> Suite:
    """A new suite of what did not pass, on the same build, with the project's stored secrets."""
    return _linked(lab, http, rerun_failures(lab, project, suite_id, idempotency_key))


@router.get("/check.schema.json")
def get_check_schema() -> dict[str, Any]:
    """The JSON Schema of a check file. It needs no token, so that an editor can fetch it."""
    return check_schema()
