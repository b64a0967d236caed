"""The end of a pull request's suite: its files are written, and GitHub is told."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from checkfarm_client.folder import ProjectFolder
from checkfarm_client.heals import Review
from checkfarm_client.lab import Lab
from checkfarm_client.pr.comment import write_comment
from checkfarm_client.pr.pictures import illustrate
from checkfarm_client.pr.posting import post
from checkfarm_client.pr.records import (
    COMMENT_FILE,
    PLAN_FILE,
    REPORT_FILE,
    Plan,
    Report,
    WaitingHeal,
    suite_folder,
)
from checkfarm_client.pr.rows import counts_of, headline_of, rows_of, with_status
from checkfarm_client.pr.targets import job_url
from checkfarm_client.suites import save_reports
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.verdicts import EXIT_USAGE
from checkfarm_core.wire.suites import Summary


@dataclass(frozen=True)
class Conclusion:
    report: Report
    folder: Path

    @property
    def document(self) -> dict[str, Any]:
        """For `--json`, and the MCP tool. The paths of the suite's files are absolute."""
        saved, folder = self.report.model_dump(mode="json"), self.folder
        for row in saved["rows"]:
            row |= {key: row[key] and str(folder / row[key]) for key in ("frame", "gif")}
        kept = ("headline", "counts", "rows", "drafts", "screens", "picked", "untraced", "heals")
        return {
            "status": "finished",
            "suite_id": self.report.suite,
            "exit_code": self.report.exit_code,
            **{key: saved[key] for key in (*kept, "weakened", "stale", "error", "github")},
            "comment": str(folder / COMMENT_FILE),
            "pr_json": str(folder / REPORT_FILE),
            "report": str(folder / "index.html") if self.report.submitted else None,
        }

    @property
    def failed_frames(self) -> list[Path]:
        """The worst first."""
        return [self.folder / r.frame for r in self.report.rows if r.counts_against and r.frame]


def conclude_suite(
    lab: Lab | None, root: Path, suite_id: str, environ: Mapping[str, str], patience: float
) -> Conclusion:
    """Asked again, it gives the same answer and posts nothing."""
    folder = suite_folder(root, suite_id)
    plan = Plan.read(folder / PLAN_FILE)
    with FileLock(folder.parent / ".pr.lock"):
        if (folder / REPORT_FILE).exists():
            return Conclusion(Report.read(folder / REPORT_FILE), folder)
        report = _report_of_suite(lab, root, plan) if plan.submitted else _report(plan)
        comment = write_comment(report, job_url(environ))
        (folder / COMMENT_FILE).write_text(comment, encoding="utf-8")
        notes = post(root, report, comment, environ, patience)
        report = report.model_copy(update={"github": tuple(notes)})
        report.write(folder / REPORT_FILE)
    return Conclusion(report, folder)


def _report(plan: Plan) -> Report:
    """Of a pull request with nothing to run, or nothing to run it on."""
    headline = headline_of(plan, Summary(), cancelled=False)
    return Report(**dict(plan), exit_code=EXIT_USAGE if plan.error else 0, headline=headline)


def _report_of_suite(lab: Lab | None, root: Path, plan: Plan) -> Report:
    if lab is None:
        raise ValueError("A suite that was submitted is concluded with its lab.")
    suite = lab.suite(plan.suite)
    if suite.exit_code is None and not suite.cancelled:
        raise CheckfarmError(f"Suite {suite.id} has not finished. Wait for it, or cancel it.")
    folder = suite_folder(root, suite.id)
    if not (results := _saved_results(folder)).get("finished"):
        save_reports(lab, suite.id, root)
        results = _saved_results(folder)
    rows = illustrate(lab, rows_of(results, plan), folder)
    counts = counts_of(rows)
    now = {
        "drafts": [with_status(draft, rows) for draft in plan.drafts],
        "heals": waiting_heals(lab, root, suite.git.branch or ""),
    }
    return Report(
        **dict(plan) | now,
        exit_code=EXIT_USAGE if suite.exit_code is None else suite.exit_code,
        headline=headline_of(plan, counts, suite.cancelled),
        counts=counts,
        cancelled=suite.cancelled,
        rows=tuple(rows),
        url=suite.url,
    )


def _saved_results(folder: Path) -> dict[str, Any]:
    """The command that watched the suite has saved them already."""
    try:
        return dict(json.loads((folder / "results.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def waiting_heals(lab: Lab, root: Path, branch: str) -> tuple[WaitingHeal, ...]:
    """An earlier push's too, though their checks may not run now."""
    heals = Review(lab, ProjectFolder(root, ()), branch, branch).heals()
    return tuple(WaitingHeal.model_validate(heal.model_dump()) for heal in heals)
