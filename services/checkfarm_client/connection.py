"""HTTP to a lab, with errors that a person can act on.

LabError
├── LabUnreachable   no answer, or a gateway's: the same call may work later
│   └── LabBusy      over a rate limit: it will work after a pause
└── LabRefused       the lab answered no
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import httpx

from checkfarm_core import versions
from checkfarm_core.errors import CheckfarmError, Problem
from checkfarm_core.reaching import not_from_a_lab, path_fix, trust_for, unreachable

Result = TypeVar("Result")

# The lab pings an idle event stream well within this.
_TIMEOUT = httpx.Timeout(120, connect=5)
_PAUSE_SECONDS = 0.5


class LabError(CheckfarmError):
    """A call to the lab did not succeed."""


class LabUnreachable(LabError):
    """A wrong address, or a lab that is down or restarting."""


class LabBusy(LabUnreachable):
    """Too many requests with one token, or too many wrong tokens from one address."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class LabRefused(LabError):
    """A wrong token, or a request that the lab cannot run."""

    def __init__(self, message: str, status: int, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.problems = problems


class Connection:
    def __init__(self, server: str, token: str, project: str | None, patience: float) -> None:
        self.server = server.rstrip("/")
        self._patience = patience
        self._answered = False
        self.lab_release: str | None = None
        self._http = httpx.Client(
            base_url=f"{self.server}/api/v1",
            headers={
                "Authorization": f"Bearer {token}",
                versions.PROTOCOL_HEADER: str(versions.PROTOCOL),
                versions.BROWSERS_HEADER: "1",
            },
            params={"project": project} if project else None,
            timeout=_TIMEOUT,
            **trust_for(server),
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> bytes:
        """For calls that are safe to repeat."""
        return self.patiently(lambda: self.request_once(method, path, **options))

    def request_once(self, method: str, path: str, **options: Any) -> bytes:
        with self.stream(method, path, **options) as response:
            return response.read()

    def request_unless_busy(self, method: str, path: str, **options: Any) -> bytes:
        """For calls that are not safe to repeat. One that a rate limit refused did nothing."""
        return self.patiently(lambda: self.request_once(method, path, **options), LabBusy)

    def patiently(
        self, call: Callable[[], Result], passing: type[LabUnreachable] = LabUnreachable
    ) -> Result:
        """Rides out a restart. A lab that never answered is more likely a wrong address."""
        deadline = None
        while True:
            try:
                return call()
            except passing as error:
                pause = error.seconds if isinstance(error, LabBusy) else _PAUSE_SECONDS
                deadline = deadline or time.monotonic() + self._patience
                if not self._answered or time.monotonic() >= deadline:
                    raise
            time.sleep(pause)

    @contextlib.contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                self.lab_release = response.headers.get(versions.VERSION_HEADER)
                if not response.is_success:
                    response.read()
                    raise self._error(response)
                self._answered = True
                yield response
        except httpx.HTTPError as error:
            raise self._unreachable(str(error)) from error

    def _unreachable(self, why: str) -> LabUnreachable:
        return LabUnreachable(unreachable(self.server, why))

    def _error(self, response: httpx.Response) -> LabError:
        status = response.status_code
        try:
            body = response.json()
            detail, problems = str(body["detail"]), [Problem(**p) for p in body.get("problems", ())]
        except (ValueError, KeyError, TypeError):
            detail, problems = "", []
        if status in (502, 503, 504):
            return self._unreachable(detail or f"it answered {status}")
        if status == 429:
            self._answered = True
            asked = response.headers.get("Retry-After", "")
            seconds = min(int(asked), 60) if asked.isdecimal() else 1
            return LabBusy(detail or f"{self.server} is busy. Try again shortly.", seconds)
        if detail == "Not Found" and not self._answered and path_fix(self.server):
            detail = ""
        elif (
            detail == "Not Found" or status == 405 or detail.startswith("The request is not valid")
        ):
            detail += versions.difference(self.lab_release)
        if problems:
            return LabRefused("\n".join(map(str, problems)), status, problems)
        if status == 401 and "CHECKFARM_TOKEN" not in detail:
            detail = f"{detail} Check CHECKFARM_TOKEN.".strip()
        return LabRefused(detail or not_from_a_lab(self.server, response), status)
