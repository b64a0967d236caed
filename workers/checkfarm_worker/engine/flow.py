"""Takes a check's steps in order. Control flow is evaluated on every run, and never recorded."""

from dataclasses import replace
from functools import partial

from checkfarm_core.checks.expectations import Expectation
from checkfarm_core.checks.selectors import Selector
from checkfarm_core.checks.steps import Step, StepMapping, Steps, acts
from checkfarm_core.recordings import Form, RecordedStep
from checkfarm_core.screens.roles import FIELDS
from checkfarm_worker.engine.actor import Actor
from checkfarm_worker.engine.assertions import Assertions
from checkfarm_worker.engine.healing import Healer, starts_with
from checkfarm_worker.engine.job import Kit
from checkfarm_worker.engine.journal import StepRef
from checkfarm_worker.engine.live import LiveRunner
from checkfarm_worker.engine.replay import Replayer
from checkfarm_worker.engine.risks import commits
from checkfarm_worker.engine.steps import asks_for_relaunch, keyed
from checkfarm_worker.engine.stops import StepStopped
from checkfarm_worker.engine.trail import Track

_WORTH_A_RETRY = ("drift", "not_done", "assertion")


class Flow:
    def __init__(self, kit: Kit, assertions: Assertions, recorded: dict[str, RecordedStep]) -> None:
        self.recorded = recorded
        self.actor = Actor(kit, assertions)
        actions = [a for step in recorded.values() for a in step.forms[0].actions]
        self.healer = Healer(kit, self.actor, sum(a.verb != "wait_for" for a in actions))
        self.actor.on_other_screen = self.healer.heal_last_screen
        self._kit = kit
        self._assertions = assertions
        self._replayer = Replayer(kit, self.actor, self.healer)
        self._live = LiveRunner(kit, self.actor)

    def take(self, number: int, key: str, step: Step) -> None:
        tracks = self._kit.trail.tracks
        first = len(tracks)
        self._take(StepRef(key, number, str(step)), step)
        if number in (self._kit.job.check.relaunch or ()):
            _require_relaunch(tracks[first:])

    def _take(self, at: StepRef, step: Step) -> None:
        # Before anything that could take a dead button for a branch that was not needed.
        self.actor.await_effect(at.timeout if isinstance(step, str) else step.timeout)
        self._kit.eyes.check_time()
        self.actor.step = at = replace(at, text=str(step))
        if isinstance(step, str):
            self._act(at, step)
            return
        if step.timeout is not None:
            at = replace(at, timeout=step.timeout)
        if not step.optional:
            self._take_mapping(at, step)
            return
        findings = len(self._kit.journal.findings)
        try:
            self._take_mapping(replace(at, optional=True), step)
        except StepStopped as stop:
            if not stop.absent:
                raise
            del self._kit.journal.findings[findings:]
            self._kit.evidence.log(f"step {at.number} is optional, and was skipped: {stop}")
            self.actor.forget()

    def _take_mapping(self, at: StepRef, step: StepMapping) -> None:
        kit = self._kit
        if acts(step):
            self._act(at, step)
        elif step.expect or step.wait_for:
            self._expect(at, step)
        elif step.copy_ and step.as_:
            self._copy(at, step.copy_, step.as_)
        elif step.request:
            kit.job.guard()
            bound = kit.job.backend(step.request, kit.variables.reveal)
            for name, value in bound.items():
                kit.variables.bind(name, value, secret=True)
                kit.job.translator.add_own_text(value)
            kit.journal.action(at, at.text, "live", None)
        elif step.if_:
            holds = self._assertions.holds(step.if_, step.timeout)
            self.actor.forget()
            branch = ("then", step.then) if holds else ("else", step.else_)
            self._take_all(replace(at, timeout=None, branched=True), *branch)
        elif step.repeat:
            self._repeat(at, step, step.repeat)
        elif step.retry:
            self._retry(at, step.steps, step.retry)
        else:
            self._take_all(at, 0, step.steps)

    def _take_all(self, at: StepRef, branch: str | int, steps: Steps | None) -> None:
        for key, step in keyed(at.key, branch, steps):
            self._take(replace(at, key=key), step)

    def _act(self, at: StepRef, step: str | StepMapping) -> None:
        recorded = self.recorded.get(at.key)
        track = self._kit.trail.begin(at, recorded)
        heals = [heal for heal in self._kit.job.heals if heal.step_key == at.key]
        accepted = [heal.form for heal in heals if heal.state == "accepted"]
        if recorded:
            is_loose = at.branched or at.optional or _is_all_heals(recorded, accepted)
            as_written = partial(self._take_as_written, track, step) if is_loose else None
            self._replayer.take(track, [*recorded.forms, *accepted], as_written)
        else:
            self._record(track, step, accepted)
        if asks_for_relaunch(self._kit.job, step) and not at.optional:
            _require_relaunch([track])
        # With nothing done, an optional step has no path, and is asked again next time.
        track.finished = bool(track.actions) or not at.optional

    def _record(self, track: Track, step: str | StepMapping, accepted: list[Form]) -> None:
        try:
            self._live.take(track, step)
        except StepStopped as stop:
            # The check's file still has the old name, so a new device records from the heal.
            fitting = [form for form in accepted if starts_with(form, track.actions)]
            if not (stop.absent and stop.kind == "not_done" and fitting):
                raise
            self._replayer.take(track, fitting)

    def _take_as_written(self, track: Track, step: str | StepMapping) -> bool:
        """A branch's "Not now" is meant for whichever offer is showing today."""
        forms = track.recorded.forms if track.recorded else ()
        controls = [action.control for form in forms for action in form.actions]
        if not all(c and not c.anchor and not commits(c.name, c.id) for c in controls):
            return False
        return self._live.take_if_there(track, step)

    def _expect(self, at: StepRef, step: StepMapping) -> None:
        awaited = step.wait_for
        expectations = step.expect or (
            Expectation(visible=awaited)
            if isinstance(awaited, Selector)
            else Expectation(text=(str(awaited),)),
        )
        self.actor.require(at, expectations)

    def _copy(self, at: StepRef, selector: Selector, name: str) -> None:
        kit, wanted = self._kit, [Expectation(visible=selector)]
        self.actor.require(at, wanted)
        found = self._assertions.on(kit.eyes.look(), wanted).judgements[0].elements
        if len(found) != 1 and not (found and kit.job.check.several == "first"):
            raise StepStopped("not_done", f"{selector} matches {len(found)} elements, and not one.")
        element = min(found, key=lambda each: each.order)
        text = element.content if element.type in FIELDS else element.value or element.label
        kit.variables.bind(name, text, secret=False)
        kit.job.translator.add_own_text(text)

    def _repeat(self, at: StepRef, step: StepMapping, rounds: int) -> None:
        for round_ in range(rounds + 1):
            self.actor.await_effect()
            if step.while_:
                goes_on = self._assertions.holds(step.while_, None)
                self.actor.forget()
                if not goes_on:
                    return
            if round_ < rounds:
                self._take_all(
                    replace(at, branched=at.branched or bool(step.while_)), round_, step.steps
                )
        if step.while_:
            raise StepStopped("not_done", f"Its `while` still held after {rounds} rounds.")

    def _retry(self, at: StepRef, steps: Steps | None, retries: int) -> None:
        journal, tracks = self._kit.journal, self._kit.trail.tracks
        for attempt in range(retries + 1):
            findings, first = len(journal.findings), len(tracks)
            try:
                self._take_all(replace(at, branched=at.branched or attempt > 0), attempt, steps)
                self.actor.await_effect()
                return
            except StepStopped as stop:
                # A heal that led nowhere must not be forgotten behind a try that passes.
                has_healed = stop.heal or any(track.repairs for track in tracks[first:])
                if attempt == retries or has_healed or stop.kind not in _WORTH_A_RETRY:
                    raise
                for track in tracks[first:]:
                    track.finished = False
                del journal.findings[findings:]
                journal.notes.append(f"Step {at.number} was tried again. {stop}")
                self.actor.forget()


def _is_all_heals(recorded: RecordedStep, accepted: list[Form]) -> bool:
    """Recorded on a build that had already changed, it has never seen the step as written."""
    return {form.identity for form in recorded.forms} <= {form.identity for form in accepted}


def _require_relaunch(tracks: list[Track]) -> None:
    if not any(action.verb == "relaunch" for track in tracks for action in track.actions):
        raise StepStopped("refused", "It must quit and reopen the app, and did not.")
