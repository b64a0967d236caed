"""Puts the API together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import Depends, FastAPI

from checkfarm_api import health, metrics
from checkfarm_api.assets import routes as assets
from checkfarm_api.attempts import routes as attempts
from checkfarm_api.audit import routes as audit
from checkfarm_api.audit.middleware import Auditing
from checkfarm_api.blobs import routes as blobs
from checkfarm_api.builds import routes as builds
from checkfarm_api.comparing import routes as comparing
from checkfarm_api.compatibility import Versions
from checkfarm_api.dashboard.site import add_dashboard
from checkfarm_api.dispatch.broker import Broker
from checkfarm_api.dispatch.dispatcher import Dispatcher
from checkfarm_api.dispatch.scopes import owning_scope
from checkfarm_api.errors import Unavailable
from checkfarm_api.heals import routes as heals
from checkfarm_api.history import routes as history
from checkfarm_api.history.folding import folding
from checkfarm_api.lab import Lab
from checkfarm_api.limits import BodyLimit
from checkfarm_api.media_types import describe_errors_as_problems
from checkfarm_api.notifications import routes as notifications
from checkfarm_api.notifications.outbox import notifying
from checkfarm_api.problems import ProblemDetails, send_errors_as_problems
from checkfarm_api.projects import routes as projects
from checkfarm_api.quarantine import routes as quarantine
from checkfarm_api.recordings import routes as recordings
from checkfarm_api.reports import routes as reports
from checkfarm_api.schedules import routes as schedules
from checkfarm_api.schedules.firing import running_schedules
from checkfarm_api.settings import LabSettings
from checkfarm_api.store.migrate import migrate
from checkfarm_api.suites import routes as suites
from checkfarm_api.tokens import routes as tokens
from checkfarm_api.tokens.streams import StreamGuard
from checkfarm_api.tokens.visits import Visits, logging_its_ids
from checkfarm_api.upkeep.chores import keeping_house
from checkfarm_api.vault import routes as vault
from checkfarm_api.workers import routes as workers
from checkfarm_core.versions import release

log = logging.getLogger(__name__)


def create_app(settings: LabSettings) -> FastAPI:
    """Raises CheckfarmError for a bad setting, or a database that cannot be used."""
    lab, broker = Lab(settings), Broker(settings.broker_url)
    # Not left to the lifespan, whose errors a server can only print as a traceback.
    migrate(lab.database, settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            lab.blobs.prepare()
        except Unavailable as error:
            log.warning("%s", error)
        try:
            with (
                owning_scope(lab),
                Dispatcher(lab, broker).running(),
                keeping_house(lab),
                folding(lab.database),
                running_schedules(lab),
                notifying(lab),
            ):
                yield
        finally:
            broker.close()
            lab.database.engine.dispose()

    app = FastAPI(
        title="checkfarm",
        version=release(),
        lifespan=lifespan,
        openapi_url="/api/v1/openapi.json",
        # FastAPI's pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
    )
    app.state.lab, app.state.broker = lab, broker
    app.state.readiness = health.Readiness(lab, broker)
    app.state.metrics = metrics.lab_registry(lab)
    # From the innermost to the outermost.
    app.add_middleware(BodyLimit)
    app.add_middleware(StreamGuard)
    app.add_middleware(Auditing, lab.database)
    app.add_middleware(Visits)
    app.add_middleware(Versions)
    app.add_middleware(metrics.Latency, app.state.metrics)
    send_errors_as_problems(app)
    describe_errors_as_problems(app)
    app.router.routes += _routed().router.routes
    app.state.tabs = _routed().state.tabs
    return app


@cache
def _routed() -> FastAPI:
    """Routes hold no state and are slow to build, so the labs of one process share them."""
    app = FastAPI(
        openapi_url=None,
        dependencies=[Depends(logging_its_ids)],
        responses={"4XX": {"model": ProblemDetails}, "5XX": {"model": ProblemDetails}},
    )
    app.include_router(health.router)
    app.include_router(metrics.router)
    for access in (projects, tokens, audit):
        app.include_router(access.router, prefix="/api/v1")
    app.include_router(heals.mobster_router)
    for subject in (builds, suites, reports, attempts, blobs, recordings, heals, workers, vault):
        app.include_router(subject.router, prefix="/api/v1")
    for subject in (history, quarantine, assets, comparing, schedules, notifications):
        app.include_router(subject.router, prefix="/api/v1")
    add_dashboard(app)
    return app
