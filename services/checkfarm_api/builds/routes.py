from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from checkfarm_api.blobs.keeping import use
from checkfarm_api.builds.service import find_build, store_build
from checkfarm_api.errors import NotFound
from checkfarm_api.lab import TheLab
from checkfarm_api.media_types import TAKES_BYTES
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToSubmit
from checkfarm_core.models import Sha256
from checkfarm_core.wire.suites import Build

router = APIRouter(tags=["builds"])


@router.post("/builds", status_code=201, openapi_extra=TAKES_BYTES)
async def upload_build(lab: TheLab, project: ProjectToSubmit, request: Request) -> Build:
    """The body is a tar, tar.gz, zip or ipa that holds one .app."""
    with NamedTemporaryFile(prefix="checkfarm-build-") as archive:
        async for chunk in request.stream():
            await run_in_threadpool(archive.write, chunk)
        archive.flush()
        return await run_in_threadpool(store_build, lab, project, Path(archive.name))


@router.get("/builds/{sha}")
def get_build(lab: TheLab, project: ProjectToRead, sha: Sha256) -> Build:
    # A client that finds its build here goes on to submit without uploading it.
    use(lab.database, project, [sha])
    with lab.database.reading() as db:
        if build := find_build(db, project, sha):
            return build
    raise NotFound(f'The project "{project}" has no build {sha}. Upload it first.')
