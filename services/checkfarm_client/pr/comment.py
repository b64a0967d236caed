"""The comment on a pull request, which is also its check's summary."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from checkfarm_client.pr.markdown import block, folded, link, text
from checkfarm_client.pr.records import Draft, Report, Row
from checkfarm_core.models import digest
from checkfarm_core.verdicts import Verdict

Item = TypeVar("Item")

# GitHub takes 65,535 characters, and counts bytes in a check's summary.
MOST_BYTES = 60_000
_MOST_LISTED = 50
_MOST_REPROS = 5
_LAST_STEPS = 20
_LABELS = {
    Verdict.PASSED: "Passed",
    Verdict.FAILED: "Failed",
    Verdict.NEEDS_REVIEW: "Needs review",
    Verdict.COULDNT_RUN: "Couldn't run",
}


def marker(project: str) -> str:
    """The comment's first line. Each project in a repository keeps a comment of its own."""
    return f"<!-- checkfarm pr {digest(project)[:8]} -->"


def check_name(project: str) -> str:
    return f"checkfarm ({project})" if project else "checkfarm"


def write_comment(report: Report, job_url: str | None) -> str:
    """Every list is cut shorter until the whole fits."""
    most = _MOST_LISTED
    while True:
        comment = "\n\n".join(filter(None, _paragraphs(report, job_url, most))) + "\n"
        if len(comment.encode()) <= MOST_BYTES or not most:
            return comment
        most //= 2


def _paragraphs(report: Report, job_url: str | None, most: int) -> Iterator[str]:
    yield marker(report.project)
    yield f"### {text(check_name(report.project))}: {report.headline}"
    edits = ", with uncommitted changes" if report.dirty else ""
    yield f"At `{report.head[:7]}`{edits}, against {text(report.base)}."
    if report.error:
        yield block("\n".join(report.build_errors) or report.error, length=80 * most + 500)
    if report.stale:
        yield "**The build that was tested may lack this change.**"
        yield _bullets(report.stale, min(most, 10), text)
    if report.weakened:
        yield "**This change edits checks, which may now prove less.** Read each before you merge."
        yield _bullets(report.weakened, most, text)
    if report.heals:
        yield from _heals(report, most)
    if report.screens:
        names = _cut(
            report.screens, most, lambda s: text(s.name, 80) + ("" if s.covered else " (no check)")
        )
        yield f"Changed screens: {', '.join(names)}."
    if rows := [row for row in report.rows if not row.draft]:
        yield _table(rows, most)
        failures = {row.file: row for row in reversed(rows) if row.counts_against}
        firsts = [row for row in rows if failures.get(row.file) is row]
        yield from map(_repro, firsts[: min(most, _MOST_REPROS)])
    if report.untraced:
        yield "**Not traced to screens**"
        yield _bullets(report.untraced, min(most, 10), text)
    if report.picked:
        reasons = _bullets(
            report.picked, most, lambda p: f"**{text(p.name)}**: {text(' '.join(p.reasons))}"
        )
        title = f"Why these checks: {len(report.picked)} of {report.total_checks}"
        yield folded(title, [reasons])
    if report.drafts:
        yield (
            "**Drafts** for changed screens that no check visits. They never fail the pull "
            "request. To keep one, save it in `.mobster/checks`."
        )
        yield from map(_draft, report.drafts[:most])
    links = link("The suite in the lab", report.url), link("Report, frames and GIFs", job_url)
    yield " · ".join(filter(None, (*links, f"Files: `.mobster/test-results/{report.suite}/`")))


def _cut(items: Sequence[Item], most: int, show: Callable[[Item], str]) -> list[str]:
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return [*map(show, items[:most]), *more]


def _bullets(items: Sequence[Item], most: int, show: Callable[[Item], str]) -> str:
    return "\n".join(f"- {line}" for line in _cut(items, most, show))


def _heals(report: Report, most: int) -> Iterator[str]:
    yield (
        "**Review these healed steps before you merge.** Until one is settled, a run that meets "
        "it needs review. `checkfarm heals` shows them; add `--accept ID` or `--reject ID`."
    )
    yield _bullets(
        report.heals,
        most,
        lambda h: f"{text(h.check)}, step {h.step}: {text(h.from_)} → {text(h.to)} ({text(h.id)})",
    )


def _table(rows: Sequence[Row], most: int) -> str:
    lines = ["| Check | Device | Expected | Found | Frame |", "|---|---|---|---|---|"]
    for row in rows[:most]:
        marks = " (quarantined)" * row.quarantined + " (flaky)" * row.flaky
        name = f"**{_LABELS[row.status]}**{marks} {text(row.check)}"
        frame = f"`{row.frame}`" if row.frame else ""
        cells = name, text(row.where), text(row.expected), text(row.found), frame
        lines.append(f"| {' | '.join(cells)} |")
    if len(rows) > most:
        lines += ["", f"And {len(rows) - most} more, in the report."]
    return "\n".join(lines)


def _repro(row: Row) -> str:
    skipped = max(len(row.steps) - _LAST_STEPS, 0)
    steps = (f"{n}. {text(step)}" for n, step in enumerate(row.steps[skipped:], skipped + 1))
    paragraphs = [
        f"On {text(row.where)}:",
        "\n".join(steps),
        f"**A problem of the {text(row.cause or 'app')}:** {text(row.reason, 1000)}",
        f"GIF: `{row.gif}`" if row.gif else "",
        "Run it again:",
        block(row.command, "sh"),
    ]
    return folded(f"{_LABELS[row.status]}: {text(row.check)}", filter(None, paragraphs))


def _draft(draft: Draft) -> str:
    status = "not run" if draft.status == "written" else _LABELS[draft.status].lower()
    paragraphs = text(draft.not_run or draft.reason), block(draft.text, "yaml")
    return folded(f"{text(draft.file)}: {status}", filter(None, paragraphs))
