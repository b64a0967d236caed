"""The gate's work on one project: pick, build, run and judge."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from checkfarm.labs import lab_for
from checkfarm.mcp.answers import Answer
from checkfarm.mcp.context import Context
from checkfarm.mcp.jobs import Job
from checkfarm.opening import open_lab
from checkfarm.output import counted, describe, printable
from checkfarm.progress import totals
from checkfarm_client.failures import Failure, failures_in
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.freshness import stale_builds
from checkfarm_client.gate.replies import Findings
from checkfarm_client.gate.watching import Watch, digests
from checkfarm_client.impact.diffing import Diff
from checkfarm_client.impact.selecting import Impact, select
from checkfarm_client.pr.planning import may_change_the_build
from checkfarm_client.suites import Selection, save_reports
from checkfarm_client.xcode import BuildFailed, CannotBuild, build_app
from checkfarm_core.checks.project import FOLDER
from checkfarm_core.errors import CheckfarmError, InvalidFiles
from checkfarm_core.models import digest
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import SuiteOptions

# With a build, this fits the timeout that `checkfarm init` gives the hook.
GATE_SECONDS = 900
_MOST_FAILURES = 5
_NOTIFICATIONS = f"{FOLDER}/notifications."


@dataclass(frozen=True)
class GateRun:
    context: Context
    watch: Watch
    found: Findings

    def everything(self) -> None:
        watch, found = self.watch, self.found
        found.weakened += (weakened := watch.weakened())
        found.to_explain += filter(self._is_news, weakened)
        try:
            self._edits(watch.edits())
        except (CheckfarmError, OSError) as error:
            found.obstacles.append(describe(error))

    def _edits(self, diff: Diff) -> None:
        watch = self.watch
        try:
            if impact := self._impact(diff):
                self.found.uncovered += [
                    f"{screen.name} ({', '.join(screen.files)})"
                    for screen in impact.uncovered
                    if self._is_news(f"screen {screen.name}")
                ]
                picked = [pick.file for pick in impact.picks]
                self._run(diff, list(dict.fromkeys([*picked, *filter(Path.exists, watch.failing)])))
            elif watch.standing:
                self.found.verdicts.append(f"Nothing has changed since this: {watch.standing}")
        except InvalidFiles as error:
            self._conclude(diff, "A check's file is not valid.", str(error).split("\n"))
        except BuildFailed as error:
            self._conclude(diff, "The app does not build.", str(error).split("\n"))

    def _impact(self, diff: Diff) -> Impact | None:
        """None when the last verdict still stands."""
        now, checked, folder = digests(diff), self.watch.checked, self.watch.folder
        if now == checked or not folder.checks:
            return None
        with open_lab([folder.root]) as (lab, _):
            if checked and checked.items() <= now.items():
                added = tuple(change for change in diff.changes if change.path not in checked)
                since = replace(diff, changes=added)
                matters = self.watch.standing or may_change_the_build(folder.root, since)
                if not (matters or select(lab, folder, since).picks):
                    return None
            return select(lab, folder, diff)

    def _run(self, diff: Diff, checks: list[Path]) -> None:
        if not checks:
            # Code that does not compile is broken, whether or not a check reaches it.
            if may_change_the_build(self.watch.root, diff):
                with suppress(CannotBuild):
                    build_app(self.watch.root, scheme=self.context.scheme)
            self._conclude(diff, "")
            return
        app, stale = self._build(diff, checks)
        if stale:
            self.found.verdicts.append(f"No check ran. {stale[0]}")
            if self._is_news(f"stale {digest(digests(diff))}"):
                self.found.broken += [*stale, "Build the app for a simulator, then stop again."]
            return
        options = SuiteOptions(simulators_only=True)
        selection = Selection(checks, self.context.sims, app=app, options=options)
        jobs = self.context.jobs
        job = jobs.start(self.watch.root, lambda job: self._suite(job, selection, diff))
        try:
            job.answer.result()
        finally:
            # So that run_tests, given its id, answers as for any other suite.
            jobs.forget(job)

    def _build(self, diff: Diff, checks: list[Path]) -> tuple[Path | None, list[str]]:
        """The new build, or else what is wrong with those that the checks name."""
        root, loaded = self.watch.root, ProjectFolder.find(checks).load()[0].checks
        if not (apps := [each.check.app for each in loaded if not each.check.app.url]):
            return None, []
        try:
            if len({app.bundle for app in apps} - {None}) > 1:
                raise CannotBuild("The checks are for several apps.")
            return build_app(root, scheme=self.context.scheme), []
        except CannotBuild as error:
            edited = {*self.watch.noted, *diff.files}
            stale = stale_builds(root, loaded, edited)
            return None, [*stale, f"checkfarm cannot build it: {error}"] if stale else []

    def _suite(self, job: Job, selection: Selection, diff: Diff) -> Answer:
        with lab_for(selection, None) as (lab, prepared):
            # Half-done work is no news for the team's channel.
            sent = prepared.request.files.items()
            files = {path: text for path, text in sent if not path.startswith(_NOTIFICATIONS)}
            request = prepared.request.model_copy(update={"files": files})
            job.submit(lab, replace(prepared, request=request))
            job.follow(lab, GATE_SECONDS)
            suite, reports = lab.suite(job.id), save_reports(lab, job.id, prepared.root)
            failures = failures_in(lab, reports.results, _MOST_FAILURES)
            healed = {heal.id for task in lab.tasks(job.id) for heal in task.heals.healed}
        summary = f"{totals(suite)}, in suite {job.id}."
        if healed:
            summary += f" {counted(len(healed), 'healed step')} to review: `checkfarm heals`."
        self._judge(diff, summary, failures, reports.html)
        return Answer(summary)

    def _judge(self, diff: Diff, summary: str, failures: list[Failure], report: Path) -> None:
        failed = [f for f in failures if f.status is Verdict.FAILED and not f.quarantined]
        unrun = [f for f in failures if f.status is Verdict.COULDNT_RUN and not f.quarantined]
        names = ", ".join(dict.fromkeys(f"{f.check} ({f.class_})" for f in failures[:3]))
        summary += f" Not passed: {names}." if failures else ""
        self.watch.failing = list({self.watch.root / f.file: None for f in (*failed, *unrun)})
        if failed:
            lines = [line for each in failed[:_MOST_FAILURES] for line in each.lines()]
            self._conclude(diff, summary, [*lines, f"In all, {summary} Report: {report}"])
        elif unrun:
            # No verdict is kept, so the next stop tries again.
            raise CheckfarmError(f"{summary} {unrun[0].reason}")
        elif digests(self.watch.edits()) != digests(diff):
            self.found.verdicts.append("Files changed while the checks ran, so this is no pass.")
            self.found.broken.append("Files changed meanwhile. Stop again to check them.")
        else:
            self._conclude(diff, summary)

    def _conclude(self, diff: Diff, verdict: str, broken: list[str] | None = None) -> None:
        self.watch.checked, self.watch.standing = digests(diff), verdict if broken else ""
        self.found.verdicts += filter(None, [printable(verdict)])
        self.found.broken += map(printable, broken or ())

    def _is_news(self, matter: str) -> bool:
        is_news = matter not in self.watch.told
        self.watch.told.add(matter)
        return is_news
