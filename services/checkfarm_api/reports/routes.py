from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from checkfarm_api.lab import TheLab
from checkfarm_api.media_types import sends
from checkfarm_api.reports.gather import gather
from checkfarm_api.reports.html import POLICY, html_report
from checkfarm_api.reports.junit import junit_xml
from checkfarm_api.reports.spooling import spooled_results
from checkfarm_api.tokens.auth import ProjectToRead

router = APIRouter(prefix="/suites/{suite_id}", tags=["reports"])


@router.get("/results.json")
def get_results(lab: TheLab, project: ProjectToRead, suite_id: str) -> Response:
    document = spooled_results(gather(lab, project, suite_id))
    return StreamingResponse(document, media_type="application/json")


@router.get("/junit.xml", response_class=Response, responses=sends("application/xml"))
def get_junit(lab: TheLab, project: ProjectToRead, suite_id: str) -> Response:
    return Response(junit_xml(gather(lab, project, suite_id)), media_type="application/xml")


@router.get("/report.html", response_class=HTMLResponse)
def get_report(lab: TheLab, project: ProjectToRead, suite_id: str) -> Response:
    page = html_report(lab, gather(lab, project, suite_id))
    headers = {"Content-Security-Policy": POLICY}
    return StreamingResponse(page, media_type="text/html", headers=headers)
