"""GitHub's REST API, for one repository. See https://docs.github.com/rest."""

import time
from collections.abc import Iterator
from typing import Any, Self

import httpx

from checkfarm_core.errors import CheckfarmError
from checkfarm_core.text import shorten

_TRIES = 3
_MOST_PAGES = 100
# What GitHub asks for when a rate limit names no time.
_UNNAMED_PAUSE = 60
_PAUSE_AFTER_FAULT = 0.5


class GitHubError(CheckfarmError):
    """No answer, or a rate limit: anything else would meet the same."""


class GitHubRefused(GitHubError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status


class GitHub:
    """All its calls together take no longer than about `patience` seconds."""

    def __init__(self, api_url: str, token: str, patience: float) -> None:
        self._deadline = time.monotonic() + patience
        self._http = httpx.Client(
            base_url=api_url,
            headers={
                "Accept": "application/vnd.github+json",
                "Authorization": f"Bearer {token}",
                "User-Agent": "checkfarm",
                "X-GitHub-Api-Version": "2022-11-28",
            },
            # A renamed repository redirects. httpx keeps the token from any other host.
            follow_redirects=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: object = None, *, once: bool = False) -> Any:
        """`once` is for a call that must not be repeated if it may have arrived."""
        return _document(self._send(method, path, body, once))

    def pages(self, path: str) -> Iterator[Any]:
        url = f"{path}?per_page=100"
        for _ in range(_MOST_PAGES):
            response = self._send("GET", url)
            yield from _document(response)
            if not (url := response.links.get("next", {}).get("url", "")):
                return
            if not url.startswith(str(self._http.base_url)):
                raise GitHubError("GitHub's next page is not under GITHUB_API_URL.")
        raise GitHubError(f"GitHub's list has over {_MOST_PAGES} pages.")

    def _send(
        self, method: str, url: str, body: object = None, once: bool = False
    ) -> httpx.Response:
        problem = "GitHub took too long."
        for number in range(_TRIES):
            if (left := self._deadline - time.monotonic()) <= 0:
                break
            may_have_arrived, pause = True, _PAUSE_AFTER_FAULT * 2**number
            try:
                response = self._http.request(method, url, json=body, timeout=min(left, 30))
            except httpx.HTTPError as error:
                problem = f"{self._http.base_url.host} did not answer ({type(error).__name__})."
            else:
                if response.is_success:
                    return response
                if (limited := _rate_limit(response)) is not None:
                    problem = f"GitHub's rate limit lasts another {limited:.0f} s."
                    may_have_arrived, pause = False, limited
                elif response.is_server_error:
                    problem = f"GitHub answered {response.status_code}."
                else:
                    raise GitHubRefused(response.status_code, _message(response))
            is_last = number == _TRIES - 1 or (once and may_have_arrived)
            if is_last or time.monotonic() + pause > self._deadline:
                break
            time.sleep(pause)
        raise GitHubError(problem)


def _document(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise GitHubError("The reply is not JSON. Check GITHUB_API_URL.") from None


def _message(response: httpx.Response) -> str:
    """A 422 says only "Validation Failed", and has the cause under `errors`."""
    try:
        reply = response.json()
        parts = [reply["message"], *map(_cause, reply.get("errors") or ())]
        return shorten(": ".join(str(part).rstrip(".") for part in parts if part), 300) + "."
    except (ValueError, LookupError, TypeError):
        return f"{response.reason_phrase}."


def _cause(error: Any) -> object:
    if not isinstance(error, dict):
        return error
    return error.get("message") or f"{error.get('field', '')} {error.get('code', '')}".strip()


def _rate_limit(response: httpx.Response) -> float | None:
    """The seconds to wait. A 403 is also how a token without the permission is refused."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    is_limit = response.status_code == 429 or "rate limit" in _message(response).lower()
    return _UNNAMED_PAUSE if is_limit else None
