"""What a recording is kept under. Neither the build, the branch nor the locale is part of it."""

from dataclasses import astuple, dataclass

from sqlalchemy.orm import Session

from checkfarm_api.store.database import lock
from checkfarm_api.store.tables.recordings import RecordingRow
from checkfarm_api.store.tables.suites import SuiteRow, TaskRow
from checkfarm_core.devices import DeviceInfo, recorded_on, runtime_version
from checkfarm_core.models import digest
from checkfarm_core.wire.recordings import PortableRecording


@dataclass(frozen=True)
class RecordingKey:
    project: str
    file: str
    path_digest: str
    kind: str
    virtual: bool
    device_model: str
    ios_major: int

    @classmethod
    def of(cls, project: str, file: str, path_digest: str, device: DeviceInfo) -> "RecordingKey":
        # Chromium has a new major version each month.
        version = () if device.kind == "browser" else runtime_version(device.runtime)
        major = min((*version, 0)[0], 999)
        return cls(project, file, path_digest, device.kind, device.virtual, device.model, major)

    @classmethod
    def of_task(cls, suite: SuiteRow, task: TaskRow) -> "RecordingKey":
        return cls.of(suite.project, task.check.file, task.check.path_digest, task.target.device)

    @classmethod
    def of_recording(cls, project: str, kept: RecordingRow | PortableRecording) -> "RecordingKey":
        device = kept.kind, kept.virtual, kept.device_model, kept.ios_major
        return cls(project, kept.file, kept.path_digest, *device)

    @property
    def digest(self) -> str:
        return digest(*astuple(self))

    @property
    def device(self) -> str:
        """Names the devices that share a recording."""
        return f"{recorded_on(self.kind, self.device_model, self.ios_major)} ({self.kind})"


def lock_recordings(db: Session, project: str) -> None:
    """Only its holder changes the project's recordings or heals. A suite's lock comes first."""
    lock(db, f"recordings {project}")
