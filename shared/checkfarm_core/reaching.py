"""How a client or a worker reaches a lab, which may be behind a proxy, and what to say if not."""

import os
from typing import Any

import httpx

from checkfarm_core.errors import CheckfarmError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def trust_for(server: str) -> dict[str, Any]:
    """httpx's options. Loopback takes no proxy from the environment, but does take its CAs."""
    url = httpx.URL(server)
    options: dict[str, Any] = {"trust_env": url.host not in _LOOPBACK}
    if url.scheme == "https":
        try:
            options["verify"] = httpx.create_ssl_context()
        except OSError:
            raise CheckfarmError(
                f"SSL_CERT_FILE is {os.environ.get('SSL_CERT_FILE')}, where no certificate can be "
                "read. Name a PEM file, or unset it."
            ) from None
    return options


def unreachable(server: str, why: str) -> str:
    fix = "Check CHECKFARM_SERVER, and that the server is running."
    if "CERTIFICATE_VERIFY_FAILED" in why:
        fix = "If a private CA signed the lab's certificate, name its PEM file in SSL_CERT_FILE."
    return f"The lab at {server} cannot be reached: {why.rstrip('.') or 'no answer'}. {fix}"


def not_from_a_lab(server: str, response: httpx.Response) -> str:
    """For an error with no `detail`, which a lab always gives."""
    said = f"{server} answered {response.status_code}."
    if response.status_code == 413:
        return f"{said} A proxy before the lab limits uploads: raise its limit on a request's size."
    if response.next_request and (to := response.next_request.url).path == response.url.path:
        there = f"{to.scheme}://{to.netloc.decode()}"
        return f"{said} It redirects to {there}: put that in CHECKFARM_SERVER."
    if response.status_code == 400 and server.startswith("http:"):
        return f"{said} If that port takes TLS, start CHECKFARM_SERVER with https://."
    return f"{said} Check that CHECKFARM_SERVER names a lab."
