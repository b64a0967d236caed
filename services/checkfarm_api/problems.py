"""Sends every error as an RFC 9457 problem whose `detail` can be printed as it is."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from checkfarm_api.errors import Refusal, StoreDown, TooFast
from checkfarm_core.errors import CheckfarmError, InvalidFiles, Problem
from checkfarm_core.logs import action

log = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"
DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
# Postgres raises the first for a number that its column cannot hold, and SQLite the second.
_UNSTORABLE = (exc.DataError, OverflowError)


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    problems: list[Problem] = []


def send_errors_as_problems(app: FastAPI) -> None:
    known = (CheckfarmError, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*known, *DATABASE_DOWN, *_UNSTORABLE, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, InvalidFiles):
        return problem(422, str(error), problems=[asdict(p) for p in error.problems])
    if isinstance(error, TooFast):
        return problem(error.status, str(error), {"Retry-After": str(error.seconds)})
    if isinstance(error, StoreDown):
        # So that a worker can send its verdict without the frames.
        return problem(error.status, str(error), down="blobs")
    if isinstance(error, CheckfarmError):
        status = error.status if isinstance(error, Refusal) else 422
        return problem(status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else {})
    if isinstance(error, RequestValidationError):
        return problem(422, _describe(error.errors()))
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "The request was cut off. Send it again.")
    if isinstance(error, _UNSTORABLE):
        return problem(422, "The request holds a number or a text that is too large to store.")
    if isinstance(error, DATABASE_DOWN):
        reason, ids = getattr(error, "orig", error), request.path_params
        log.warning("The database failed: %s", reason, extra=action("database.failed", **ids))
        return problem(503, "The lab cannot reach its database. Try again shortly.")
    # uvicorn drops the connection next, which would fail the caller's following request.
    closing = {"Connection": "close"}
    return problem(500, "The lab met an error of its own. Its log has the details.", closing)


def _describe(errors: Sequence[Any]) -> str:
    """Names places and never values, which may be secrets."""
    places = (
        (".".join(str(part) for part in error["loc"] if part != "body"), error["msg"])
        for error in errors[:10]
    )
    mistakes = "; ".join(f"{place[:100] or 'the body'}: {message}" for place, message in places)
    return f"The request is not valid. {mistakes}."


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: object
) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail} | more
    return Response(json.dumps(body), status, headers, PROBLEM_TYPE)
