"""What the OpenAPI document says of the bodies that are not plain JSON."""

from typing import Any

from fastapi import FastAPI

from checkfarm_api.problems import PROBLEM_TYPE

_BYTES = {"schema": {"type": "string", "format": "binary"}}
# For a route's `openapi_extra`.
TAKES_BYTES = {"requestBody": {"content": {"application/octet-stream": _BYTES}}}


def sends(media_type: str) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    is_text = media_type.startswith("text/") or media_type.endswith("/xml")
    return {200: {"content": {media_type: {"schema": {"type": "string"}} if is_text else _BYTES}}}


def describe_errors_as_problems(app: FastAPI) -> None:
    """FastAPI gives a route's errors the media type of its success."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        for methods in document["paths"].values():
            for route in methods.values():
                for reply in (route["responses"][status] for status in ("4XX", "5XX")):
                    (body,) = reply["content"].values()
                    reply["content"] = {PROBLEM_TYPE: body}
        return document

    app.openapi = openapi  # type: ignore[method-assign]
