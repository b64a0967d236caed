"""Runs a prepared suite in front of a person: submit, follow, cancel when told, report."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from checkfarm.auditing import tell_findings, tell_snapshots
from checkfarm.interrupts import Interrupted, Interrupts
from checkfarm.output import Output, counted, if_slow
from checkfarm.progress import SuiteProgress, standing, totals
from checkfarm.recounting import after_failures
from checkfarm.reviewing import after_suite
from checkfarm_client import Lab, LabError
from checkfarm_client.suites import PreparedSuite, Reports, results_folder, save_reports
from checkfarm_core.verdicts import EXIT_USAGE
from checkfarm_core.wire.suites import Suite

_CANCEL_SECONDS = 30
_OUTLOOK_SECONDS = 10


@dataclass(frozen=True)
class Ran:
    suite: Suite
    reports: Reports
    exit_code: int


def announce(suite: Suite, output: Output) -> None:
    output.line((f"Suite {suite.id}", "bold"), f": {counted(suite.total, 'task')}")
    if suite.url:
        output.line(suite.url)
    for note in suite.notes:
        output.line(note)
    if suite.outlook and (text := standing(suite.outlook)):
        output.line(text)


def run_suite(
    lab: Lab,
    prepared: PreparedSuite,
    output: Output,
    interrupts: Interrupts,
    submitted: Suite | None = None,
) -> Ran:
    results_folder(prepared.root)
    if submitted is None:
        with if_slow("Sending the build…"):
            prepared.upload_builds(lab)
    # From here a signal must neither leave a suite running unwatched nor lose its results.
    with interrupts.held():
        suite = submitted or lab.submit(prepared.request)
        announce(suite, output)
        with SuiteProgress(output, prepared, suite.total) as progress:
            try:
                with _watching_outlook(lab, suite, progress), interrupts.allowed():
                    for event in lab.events(suite.id):
                        progress.show(event)
            except Interrupted:
                output.line("Cancelling the suite. Press Ctrl-C again to leave at once.")
                _cancel(lab, suite.id, progress)
        progress.show_pass_rates()
        ran = collect(lab, prepared.root, suite.id, output, told=len(suite.notes))
    return replace(ran, exit_code=interrupts.exit_code or ran.exit_code)


def collect(lab: Lab, root: Path, suite_id: str, output: Output, told: int = 0) -> Ran:
    """Saves an ended suite's files, and sums it up. `told` counts the notes shown already."""
    suite = lab.suite(suite_id)
    for note in suite.notes[told:]:
        output.line(note)
    reports = save_reports(lab, suite.id, root)
    after_failures(lab, suite, output)
    output.line((totals(suite), "bold"))
    tell_findings(lab, reports, output)
    tell_snapshots(root, reports, output)
    after_suite(lab, root, reports, output)
    return Ran(suite, reports, EXIT_USAGE if suite.exit_code is None else suite.exit_code)


@contextmanager
def _watching_outlook(lab: Lab, suite: Suite, progress: SuiteProgress) -> Iterator[None]:
    """A queued suite has no events of its own while those ahead of it end."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(_OUTLOOK_SECONDS):
            # httpx raises the second once the command has closed its client.
            with suppress(LabError, RuntimeError):
                outlook = lab.suite(suite.id).outlook
                if not over.is_set():
                    progress.show_outlook(outlook)

    progress.show_outlook(suite.outlook)
    threading.Thread(target=watch, name="outlook", daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _cancel(lab: Lab, suite_id: str, progress: SuiteProgress) -> None:
    lab.cancel(suite_id)
    lab.wait(suite_id, _CANCEL_SECONDS)
    for task in lab.tasks(suite_id):
        progress.show_finished(task)
