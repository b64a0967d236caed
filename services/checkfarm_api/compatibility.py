"""Tells every caller the lab's release, and refuses a client that it would misunderstand."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from checkfarm_api.problems import problem
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.versions import (
    BROWSERS_HEADER,
    PROTOCOL_HEADER,
    VERSION_HEADER,
    release,
    require_served,
)


def knows_browsers(request: Request) -> bool:
    return PROTOCOL_HEADER not in request.headers or BROWSERS_HEADER in request.headers


class Versions:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_release(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[VERSION_HEADER] = release()
            await send(message)

        app = self._app
        spoken = Headers(scope=scope).get(PROTOCOL_HEADER, "") if scope["type"] == "http" else ""
        if spoken.isdecimal():
            try:
                require_served("client", int(spoken[:9]))
            except CheckfarmError as error:
                app = problem(400, str(error))
        await app(scope, receive, send_with_release)
