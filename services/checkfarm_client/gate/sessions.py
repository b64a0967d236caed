"""What the gate remembers of each session. It is on disk, so it outlives a restarted server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from checkfarm_client.folder import write_whole
from checkfarm_client.gate.watching import Watch

_KEPT_SECONDS = 30 * 86_400


class Session(BaseModel):
    watches: dict[Path, Watch] = {}
    # How often the agent has been sent back in this turn.
    returns: int = 0

    def note(self, root: Path, file: Path | None) -> None:
        """With no file, it only starts to watch."""
        if root not in self.watches:
            self.watches[root] = Watch.begin(root)
        if file:
            self.watches[root].noted.add(file)


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, session_id: str) -> Session:
        try:
            return Session.model_validate_json(self._file(session_id).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Session()

    @contextmanager
    def editing(self, session_id: str) -> Iterator[Session]:
        """An agent's parallel edits are noted at the same moment."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):
            if not (file := self._file(session_id)).exists():
                self._prune()
            yield (session := self.read(session_id))
            write_whole(file, session.model_dump_json())

    def _file(self, session_id: str) -> Path:
        return self._folder / f"{session_id}.json"

    def _prune(self) -> None:
        for file in self._folder.glob("*.json"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()
