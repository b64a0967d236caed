"""Tests a pull request in two halves, `start` and `conclude`, which two processes may share."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from checkfarm.labs import lab_for
from checkfarm.opening import open_lab
from checkfarm_client import Lab, LabError, LabRefused
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.git import git_facts
from checkfarm_client.impact.diffing import Diff, diff_from
from checkfarm_client.impact.selecting import select
from checkfarm_client.pr.concluding import Conclusion, conclude_suite, waiting_heals
from checkfarm_client.pr.drafts import write_drafts
from checkfarm_client.pr.planning import (
    blank_plan,
    edited_in_a_job,
    may_change_the_build,
    needs_a_build,
    project_root,
    stale_for,
    weakened_by,
    with_impact,
)
from checkfarm_client.pr.records import PLAN_FILE, DraftMode, GitHubMode, Plan, suite_folder
from checkfarm_client.pr.targets import in_a_job
from checkfarm_client.suites import PreparedSuite, Selection, results_folder
from checkfarm_client.xcode import BuildFailed, CannotBuild, build_app
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.findings import Strictness
from checkfarm_core.wire.suites import Suite, SuiteOptions, new_suite_id


@dataclass(frozen=True)
class PullRequest:
    # The project, a folder in it, or a repository that holds only one.
    root: Path
    base: str | None = None
    sims: Sequence[str] = ()
    locales: Sequence[str] = ()
    a11y: Strictness | None = None
    device: str | None = None
    # The bundle id of the build that `device` has from TestFlight.
    testflight: str | None = None
    # With neither this nor `app`, each check's own `app.path` is used as it is.
    build: bool = True
    app: Path | None = None
    scheme: str | None = None
    drafts: DraftMode = "run"
    github: GitHubMode = "check"
    options: SuiteOptions = field(default_factory=SuiteOptions)

    def __post_init__(self) -> None:
        if self.testflight and (self.app or not self.device):
            raise CheckfarmError("`testflight` tests what an iPhone has. Give `device`, not `app`.")
        if self.device and self.sims:
            raise CheckfarmError("No build suits both `device` and `sims`. Give one of them.")
        if self.scheme and not self.builds:
            raise CheckfarmError("`scheme` says what to build, and nothing is built. Leave it out.")

    @property
    def builds(self) -> bool:
        return self.build and not (self.app or self.testflight)


@dataclass(frozen=True)
class Running:
    lab: Lab
    prepared: PreparedSuite
    suite: Suite


@dataclass(frozen=True)
class Started:
    root: Path
    suite_id: str
    # None when no check was picked, or the build failed: it can be concluded at once.
    running: Running | None


@contextmanager
def start(
    request: PullRequest, suite_id: str | None = None, tell: Callable[[str], object] = str
) -> Iterator[Started]:
    """Diffs, picks, drafts, builds and submits. An embedded lab lasts as long as the block.

    `tell` gets a sentence at each stage. An error after the diff is saved in the plan before it is
    raised, so that a caller may still conclude.
    """
    root = project_root(request.root)
    diff = diff_from(root, request.base)
    plan = blank_plan(root, suite_id or new_suite_id(datetime.now(UTC)), diff, request.github)
    results_folder(root)
    run = _Start(request, root, plan, tell)
    with ExitStack() as stack:
        running = None
        try:
            run.pick(diff)
            app = run.build(diff)
            running = run.submit(app, stack)
        except BuildFailed as failure:
            run.note(error=str(failure), build_errors=tuple(failure.errors))
        except CheckfarmError as error:
            run.note(error=str(error))
            run.save()
            raise
        run.save()
        yield Started(root, plan.suite, running)


def saved_plan(root: Path, suite_id: str) -> Plan | None:
    """None unless `start` has been through that suite here. `submitted` says if the lab has it."""
    file = suite_folder(root, suite_id) / PLAN_FILE
    return Plan.read(file) if file.exists() else None


def conclude(lab: Lab | None, root: Path, suite_id: str, patience: float = 10) -> Conclusion:
    """For a suite that has ended, or was never submitted. GitHub is given `patience` seconds."""
    return conclude_suite(lab, root, suite_id, os.environ, patience)


@dataclass
class _Start:
    request: PullRequest
    root: Path
    plan: Plan
    tell: Callable[[str], object]

    def note(self, **facts: object) -> None:
        self.plan = self.plan.model_copy(update=facts)

    def save(self) -> None:
        self.plan.write(suite_folder(self.root, self.plan.suite) / PLAN_FILE)

    def pick(self, diff: Diff) -> None:
        folder = ProjectFolder.find([self.root])
        with open_lab([self.root]) as (lab, _):
            impact = select(lab, folder, diff)
            branch = git_facts(self.root, os.environ).branch or ""
            self.note(heals=waiting_heals(lab, self.root, branch))
        self.plan = with_impact(self.plan, self.root, impact)
        self.note(weakened=weakened_by(self.root, diff))
        if impact.screens:
            self.tell(f"Changed screens: {', '.join(screen.name for screen in impact.screens)}")
        for sentence in impact.untraced:
            self.tell(sentence)
        self.tell(f"Checks picked against {diff.base}: {len(impact.picks)} of {impact.total}")
        for pick in impact.picks:
            self.tell(f"  {pick.name}: {' '.join(pick.reasons)}")
        if self.request.drafts != "off":
            self.note(drafts=tuple(write_drafts(folder, impact.uncovered)))

    def _drafts_to_run(self) -> list[str]:
        runnable = [draft.file for draft in self.plan.drafts if not draft.not_run]
        return runnable if self.request.drafts == "run" else []

    def _give_up_drafts(self, reason: CheckfarmError) -> None:
        update = {"not_run": f"It could not run. {reason}"}
        self.note(
            drafts=tuple(d if d.not_run else d.model_copy(update=update) for d in self.plan.drafts)
        )

    def build(self, diff: Diff) -> Path | None:
        """Even with no check to run, code that does not compile must not pass."""
        app = self.request.app
        if app and not app.exists():
            raise CheckfarmError(f"There is no build at {app}. Check --app.")
        self.note(testflight=self.request.testflight)
        is_needed = needs_a_build(self.root, self.plan)
        if self.request.builds and (is_needed or may_change_the_build(self.root, diff)):
            self.tell("Building the app.")
            try:
                for_device = bool(self.request.device)
                app = build_app(self.root, scheme=self.request.scheme, for_device=for_device)
            except CannotBuild as error:
                if is_needed or self.request.scheme:
                    raise
                self.tell(str(error))
                self._give_up_drafts(error)
        if not (self.request.builds or self.request.testflight):
            edited = edited_in_a_job(self.root) if in_a_job(os.environ) else diff.files
            self.note(stale=stale_for(self.root, self.plan, edited, app))
        if app:
            inside = app.resolve().is_relative_to(self.root)
            self.note(app=str(app.resolve().relative_to(self.root) if inside else app))
        return app

    def submit(self, app: Path | None, stack: ExitStack) -> Running | None:
        """A draft that cannot be submitted is left out, since it must stop no check."""
        checks, drafts = [pick.file for pick in self.plan.picked], self._drafts_to_run()
        if drafts:
            try:
                return self._submit([*checks, *drafts], app, stack)
            except CheckfarmError as error:
                # With no answer, the lab may have the suite.
                if checks and isinstance(error, LabError) and not isinstance(error, LabRefused):
                    raise
                self._give_up_drafts(error)
        return self._submit(checks, app, stack) if checks else None

    def _submit(self, files: Sequence[str], app: Path | None, stack: ExitStack) -> Running:
        request = self.request
        options = {
            "a11y": request.a11y or request.options.a11y,
            "drafts": bool(self._drafts_to_run()),
            "as_installed": bool(request.testflight),
        }
        selection = Selection(
            [self.root / file for file in files],
            request.sims,
            request.locales,
            app=app,
            options=request.options.model_copy(update=options),
            devices=[request.device] if request.device else (),
            testflight=[request.testflight] if request.testflight else (),
        )
        with ExitStack() as own:
            lab, prepared = own.enter_context(lab_for(selection, None))
            named = prepared.request.model_copy(update={"id": self.plan.suite})
            prepared.upload_builds(lab)
            try:
                suite = lab.submit(named)
            except KeyboardInterrupt:
                with suppress(LabError):
                    lab.cancel(self.plan.suite)
                raise
            self.note(submitted=True)
            stack.push(own.pop_all())
        return Running(lab, replace(prepared, request=named), suite)
