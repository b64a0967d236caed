"""Work that outlasts a call. Each job has a thread, and is known by its suite's id."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from checkfarm import environment
from checkfarm.mcp.answers import Answer
from checkfarm.output import printable
from checkfarm.progress import standing
from checkfarm_client import Lab
from checkfarm_client.suites import PreparedSuite, results_folder
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.text import shorten
from checkfarm_core.wire.suites import Suite, new_suite_id

_MOST_KEPT = 100
_CLOSING_SECONDS = 20
_INDEX_SECONDS = 30 * 86_400


class Job:
    def __init__(self, suite_id: str, closing: threading.Event) -> None:
        self.id = suite_id
        self.answer: Future[Answer] = Future()
        self.stage = "It is getting ready."
        self._suite: Suite | None = None
        self._closing = closing

    def tell(self, stage: str) -> None:
        self.stage = shorten(printable(stage.strip()), 200)

    def submit(self, lab: Lab, prepared: PreparedSuite) -> None:
        results_folder(prepared.root)
        self.stage = "It is sending the build."
        prepared.upload_builds(lab)
        self._suite = lab.submit(prepared.request.model_copy(update={"id": self.id}))

    def follow(self, lab: Lab, seconds: float = float("inf")) -> None:
        """Returns when the suite has finished. After `seconds` it is cancelled."""
        give_up = time.monotonic() + seconds
        while (suite := lab.wait(self.id, 1)).state != "finished":
            self._suite = suite
            self.stage = standing(suite.outlook) if suite.outlook else ""
            if self._closing.is_set() and environment.setting("SERVER"):
                raise CheckfarmError("The server is closing. The suite goes on in the lab.")
            if not suite.cancelled and (self._closing.is_set() or time.monotonic() > give_up):
                lab.cancel(self.id)
        self._suite, self.stage = suite, "It is saving the reports."

    def running(self, tool: str) -> Answer:
        done, total = (self._suite.done, self._suite.total) if self._suite else (0, 0)
        parts = [
            f"Suite {self.id} is running" + (f": {done} of {total} done." if total else "."),
            self.stage,
            f'To keep waiting, call {tool} with {{"suite_id": "{self.id}"}}.',
        ]
        message = " ".join(filter(None, parts))
        facts = {"status": "running", "suite_id": self.id, "done": done, "total": total}
        return Answer(message, facts | {"message": message})


class Jobs:
    def __init__(self) -> None:
        self.closing = threading.Event()
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, root: Path, work: Callable[[Job], Answer]) -> Job:
        job = self._spawn(new_suite_id(datetime.now(UTC)), work)
        remember_root(job.id, root)
        return job

    def resume(self, suite_id: str, work: Callable[[Job], Answer]) -> Job:
        """`work` is for a suite that no job here is following."""
        return self._spawn(suite_id, work)

    def wait(self, job: Job, seconds: float, tool: str) -> Answer:
        with suppress(TimeoutError):
            job.answer.exception(max(seconds, 0))
        if not job.answer.done():
            return job.running(tool)
        # After an outage, the next call asks the lab again.
        if job.answer.exception():
            self.forget(job)
        return job.answer.result()

    def forget(self, job: Job) -> None:
        with self._lock:
            if self._jobs.get(job.id) is job:
                del self._jobs[job.id]

    def close(self) -> None:
        """An embedded suite cannot outlive this process, so its devices are put away."""
        self.closing.set()
        give_up = time.monotonic() + _CLOSING_SECONDS
        for job in list(self._jobs.values()):
            with suppress(TimeoutError):
                job.answer.exception(max(give_up - time.monotonic(), 0))

    def _spawn(self, suite_id: str, work: Callable[[Job], Answer]) -> Job:
        def run() -> None:
            try:
                job.answer.set_result(work(job))
            except Exception as error:
                job.answer.set_exception(error)

        with self._lock:
            if known := self._jobs.get(suite_id):
                return known
            for old in [each for each in self._jobs.values() if each.answer.done()][:-_MOST_KEPT]:
                del self._jobs[old.id]
            job = self._jobs[suite_id] = Job(suite_id, self.closing)
        threading.Thread(target=run, name=f"suite {suite_id}", daemon=True).start()
        return job


def remember_root(suite_id: str, root: Path) -> None:
    """An id comes back alone, perhaps to a later server in another folder."""
    (index := environment.home() / "suites").mkdir(parents=True, exist_ok=True)
    (index / suite_id).write_bytes(bytes(root))
    for entry in index.iterdir():
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _INDEX_SECONDS:
                entry.unlink()


def root_of(suite_id: str) -> Path | None:
    with suppress(OSError):
        root = Path(os.fsdecode((environment.home() / "suites" / suite_id).read_bytes()))
        return root if root.is_dir() else None
    return None
