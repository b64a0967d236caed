import re
from tempfile import SpooledTemporaryFile
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from checkfarm_api.blobs import service
from checkfarm_api.blobs.folder import FolderStore
from checkfarm_api.blobs.store import CHUNK_BYTES
from checkfarm_api.errors import NotFound
from checkfarm_api.lab import Lab, TheLab
from checkfarm_api.media_types import sends
from checkfarm_api.tokens.auth import ProjectToRead
from checkfarm_core.models import Sha256

router = APIRouter(tags=["blobs"])

_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


@router.get("/blobs/{sha}", response_class=StreamingResponse, responses=sends("*/*"))
def get_blob(
    lab: TheLab,
    project: ProjectToRead,
    sha: Sha256,
    wanted: Annotated[str | None, Header(alias="Range")] = None,
) -> StreamingResponse:
    """A frame, an element tree, a log, a video or a build."""
    blob = service.find(lab, project, sha)
    part = _part(wanted or "", blob.size)
    headers = _INERT | {
        "Accept-Ranges": "bytes",
        "Content-Length": str(len(part or range(blob.size))),
    }
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{blob.size}"
    chunks = service.read(lab, blob, part)
    return StreamingResponse(chunks, 206 if part else 200, headers, blob.media_type)


def _part(header: str, size: int) -> range | None:
    """None for the whole, which RFC 9110 allows in answer to several ranges or a malformed one."""
    match = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", header)
    first, last = match.groups() if match else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    if first:
        part = range(int(first), min(int(last) + 1, size) if last else size)
    else:
        part = range(max(size - int(last), 0), size)
    if not part:
        whole = {"Content-Range": f"bytes */{size}"}
        raise HTTPException(416, f"The blob has only {size:,} bytes.", whole)
    return part


@router.get("/storage/{key:path}", include_in_schema=False)
def download(lab: TheLab, key: str, expires: int, signature: str) -> StreamingResponse:
    _folder(lab).verify("GET", key, expires, signature)
    if (chunks := lab.blobs.read(key)) is None:
        raise NotFound("Nothing is stored at this URL.")
    return StreamingResponse(chunks, media_type="application/octet-stream", headers=_INERT)


@router.put("/storage/{key:path}", include_in_schema=False, status_code=204)
async def upload(lab: TheLab, request: Request, key: str, expires: int, signature: str) -> None:
    _folder(lab).verify("PUT", key, expires, signature)
    with SpooledTemporaryFile(CHUNK_BYTES) as content:
        async for chunk in request.stream():
            await run_in_threadpool(content.write, chunk)
        content.seek(0)
        await run_in_threadpool(lab.blobs.put, key, content)


def _folder(lab: Lab) -> FolderStore:
    if not isinstance(lab.blobs, FolderStore):
        raise NotFound("This lab's blobs are in S3, which serves their URLs.")
    return lab.blobs
