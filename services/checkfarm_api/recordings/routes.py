from fastapi import APIRouter

from checkfarm_api.compatibility import Vocabulary
from checkfarm_api.lab import TheLab
from checkfarm_api.paging import Paged
from checkfarm_api.recordings import service, transfer
from checkfarm_api.tokens.auth import ProjectToRead, ProjectToReview, Reviewer
from checkfarm_core.wire.recordings import Imported, PortableRecording, RecordingImport
from checkfarm_core.wire.suites import Page, StoredRecording

router = APIRouter(prefix="/recordings", tags=["recordings"])


@router.get("")
def list_recordings(lab: TheLab, project: ProjectToRead, paging: Paged) -> Page[StoredRecording]:
    with lab.database.reading() as db:
        return service.list_recordings(db, project, paging)


@router.get("/export")
def export_recordings(
    lab: TheLab, project: ProjectToRead, paging: Paged, known: Vocabulary
) -> Page[PortableRecording]:
    """Each with the forms of its accepted heals."""
    with lab.database.reading() as db:
        return known.trim(transfer.export_recordings(db, project, paging))


@router.post("/import")
def import_recordings(
    lab: TheLab, project: ProjectToReview, caller: Reviewer, sent: RecordingImport
) -> Imported:
    """Each takes the place of the one with its key."""
    return transfer.import_recordings(lab, project, caller, sent)
