"""Tells every caller the lab's release, and refuses a client that it would misunderstand."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends
from pydantic import BaseModel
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

_Reply = TypeVar("_Reply", bound=BaseModel)


@dataclass(frozen=True)
class _Vocabulary:
    """A client from before there were browsers fails on a whole list that has one in it."""

    has_browsers: bool

    def trim(self, reply: _Reply) -> _Reply:
        if self.has_browsers:
            return reply
        lists = {
            name: [
                self.trim(item) if isinstance(item, BaseModel) else item
                for item in items
                if getattr(item, "kind", None) != "browser"
            ]
            for name, items in reply
            if isinstance(items, list)
        }
        return reply.model_copy(update=lists)


async def _vocabulary(request: Request) -> _Vocabulary:
    return _Vocabulary(PROTOCOL_HEADER not in request.headers or BROWSERS_HEADER in request.headers)


Vocabulary = Annotated[_Vocabulary, Depends(_vocabulary)]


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
