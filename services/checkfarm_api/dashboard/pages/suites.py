"""The list of suites, and one suite as it runs."""

import secrets
import time
from typing import Annotated, Literal

from fastapi import Form, Query, Response

from checkfarm_api.dashboard.grid import Sieve, read_grid
from checkfarm_api.dashboard.timeline import read_timeline
from checkfarm_api.dashboard.visitors import Cursor, Me, Tab, page_router, see_other
from checkfarm_api.heals.queries import heals_waiting_from
from checkfarm_api.history.causes import suite_causes
from checkfarm_api.paging import Paging
from checkfarm_api.reports import routes as reports
from checkfarm_api.store.tables.suites import SuiteRow
from checkfarm_api.suites import queries, service
from checkfarm_api.suites.rerunning import rerun_failures
from checkfarm_api.suites.views import suite_view

TAB = Tab("Suites", ("suites",))
router = page_router("/suites")

_REPORTS = {
    "results.json": reports.get_results,
    "junit.xml": reports.get_junit,
    "report.html": reports.get_report,
}
# A running suite's clock and outlook move with no event.
_FRESH_SECONDS = 5


@router.get("")
def list_suites(me: Me, branch: str = "", cursor: Cursor = None) -> Response:
    query = queries.suites_in(me.project)
    if branch := branch.strip():
        query = query.filter_by(branch=branch)
    with me.lab.database.reading() as db:
        suites = Paging(cursor, 30).page(db, query, SuiteRow.number, suite_view, newest_first=True)
    return me.page("suites.html", TAB, suites=suites, branch=branch, cursor=cursor)


@router.get("/{suite_id}")
def show_suite(
    me: Me,
    suite_id: str,
    q: str = "",
    status: str = "",
    device: str = "",
    locale: str = "",
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    sieve = Sieve(q.strip(), status, device, locale)
    with me.lab.database.reading() as db:
        row = queries.get_suite(db, me.project, suite_id)
        version = f"{row.last_event}-{row.cancelled:d}-{time.time() // _FRESH_SECONDS:.0f}"
        if me.has_seen(version):
            return Response(status_code=204)
        grid, timeline = read_grid(db, row, sieve, page), read_timeline(db, row)
        heals = heals_waiting_from(db, row)
    unpassed = row.summary.passed < row.done
    return me.page(
        "suite/page.html",
        TAB,
        suite=service.with_outlook(me.lab, suite_view(row)),
        options=row.options,
        live=None if row.finished_at else version,
        sieve=sieve,
        grid=grid,
        timeline=timeline,
        heals=heals,
        causes=suite_causes(me.lab.database, me.project, suite_id) if unpassed else [],
        # So that a double click makes one suite.
        once=secrets.token_hex(16),
    )


@router.get("/{suite_id}/{name}")
def download(
    me: Me, suite_id: str, name: Literal["results.json", "junit.xml", "report.html"]
) -> Response:
    response = _REPORTS[name](me.lab, me.project, suite_id)
    response.headers["Content-Disposition"] = f'attachment; filename="{suite_id}-{name}"'
    return response


@router.post("/{suite_id}/cancel")
def cancel(me: Me, suite_id: str) -> Response:
    me.caller.require("submit")
    return see_other(me.links.suite(service.cancel(me.lab, me.project, suite_id).id))


@router.post("/{suite_id}/rerun")
def rerun(me: Me, suite_id: str, once: Annotated[str, Form(max_length=64)] = "") -> Response:
    me.caller.require("submit")
    return see_other(me.links.suite(rerun_failures(me.lab, me.project, suite_id, once or None).id))
