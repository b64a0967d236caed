"""`run_tests` with `pr`."""

from pathlib import Path

from checkfarm import pull_requests
from checkfarm.mcp import arguments
from checkfarm.mcp.answers import NEXT_STEPS, Answer, told
from checkfarm.mcp.context import Context
from checkfarm.mcp.jobs import Job
from checkfarm.output import Transcript, counted
from checkfarm_client import Lab
from checkfarm_client.pr.planning import project_root
from checkfarm_core.text import shorten
from checkfarm_core.wire.suites import SuiteOptions

_MOST_ROWS = 20
_MOST_FRAMES = 2
_MOST_WARNINGS = 5
_LISTS = ("rows", "picked", "screens", "untraced", "weakened", "heals")


def start_pull_request(context: Context, given: arguments.RunTests) -> Job:
    context.require_allowed(given.device, given.testflight)
    builds = given.build and not given.testflight
    request = pull_requests.PullRequest(
        root=project_root(Path(given.path or context.folder)),
        base=given.base,
        sims=() if given.device else given.sims or context.sims,
        locales=given.locales,
        a11y=given.a11y,
        device=given.device,
        testflight=given.testflight,
        build=given.build,
        scheme=given.scheme or (context.scheme if builds else None),
        drafts=given.drafts,
        github=given.github,
        options=SuiteOptions(simulators_only=not given.device),
    )

    def work(job: Job) -> Answer:
        with pull_requests.start(request, job.id, job.tell) as started:
            if lab := started.running.lab if started.running else None:
                job.follow(lab)
            return pull_request_answer(lab, started.root, job.id)

    return context.jobs.start(request.root, work)


def pull_request_answer(lab: Lab | None, root: Path, suite_id: str) -> Answer:
    conclusion, said = pull_requests.conclude(lab, root, suite_id), Transcript()
    report, document = conclusion.report, conclusion.document
    said.line(f"{report.headline}, in suite {suite_id}. Exit code {report.exit_code}.")
    said.line(f"Checks picked against {report.base}: {len(report.picked)} of {report.total_checks}")
    for line in (report.error or "").splitlines():
        said.line(line)
    for row, entry in zip(report.rows, document["rows"], strict=True):
        if row.counts_against:
            said.line(f"{row.status}: {row.check} ({row.file}) on {row.where}")
            said.line(f"  {row.class_}: {row.reason}")
            for kind in filter(entry.get, ("frame", "gif")):
                said.line(f"  {kind}: {entry[kind]}")
    for draft in report.drafts:
        said.line(f"Draft, {draft.status.replace('_', ' ')}: {draft.file} {draft.not_run}".strip())
    for note in (*report.untraced, *report.github):
        said.line(note)
    ending = [
        *(shorten(warning, 300) for warning in report.warnings[:_MOST_WARNINGS]),
        f"{counted(len(report.heals), 'heal')} to review before the merge: call review_heals."
        * bool(report.heals),
        "Read each draft, and move a good one into .mobster/checks." * bool(report.drafts),
        f"Comment: {document['comment']}",
        NEXT_STEPS[report.exit_code] if not report.error else "Mend that, and call this again.",
    ]
    shown = {key: document[key][:_MOST_ROWS] for key in _LISTS} | {"rows_total": len(report.rows)}
    # Claude Code gives its model the document alone (claude-code#79944).
    shown["message"] = told(said.lines[:2], *ending)
    frames = conclusion.failed_frames[:_MOST_FRAMES]
    return Answer(told(said.lines, *ending), document | shown, frames)
