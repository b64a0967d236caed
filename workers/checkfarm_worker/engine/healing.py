"""What a replay does when a recorded action no longer fits the screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from checkfarm_core.models import digest
from checkfarm_core.recordings import Action, Form, KnownHeal, Signature
from checkfarm_core.results import HealProposal
from checkfarm_core.screens.model import Screen
from checkfarm_worker.engine.actor import Actor
from checkfarm_worker.engine.consulting import Consultation
from checkfarm_worker.engine.goals import RecordedGoal
from checkfarm_worker.engine.job import Kit
from checkfarm_worker.engine.journal import describe_action, describe_control, snapshot_of
from checkfarm_worker.engine.repairs import Proposal, Repairs
from checkfarm_worker.engine.stops import StepStopped
from checkfarm_worker.engine.trail import Repair, Track


def successor(form: Form, index: int) -> Signature | None:
    """The screen that followed the form's action at `index`."""
    return form.actions[index + 1].screen if index + 1 < len(form.actions) else form.after


def same_action(a: Action, b: Action) -> bool:
    return Form(actions=(a,)).identity == Form(actions=(b,)).identity


def starts_with(form: Form, done: Sequence[Action]) -> bool:
    return len(form.actions) >= len(done) and all(map(same_action, form.actions, done))


@dataclass
class Breaker:
    """When more than half of the recorded actions need healing, it is another app."""

    recorded: int
    healed: int = 0

    def admit(self, reason: str) -> None:
        if (self.healed + 1) * 2 > self.recorded:
            raise StepStopped(
                "drift",
                f"{reason} Healing it would heal more than half of the {self.recorded} recorded "
                "actions. If the change is meant, record the check again with --fresh.",
            )
        self.healed += 1


class Healer:
    def __init__(self, kit: Kit, actor: Actor, recorded_actions: int) -> None:
        self._kit = kit
        self._actor = actor
        self._breaker = Breaker(recorded_actions)
        self._reworded: str | None = None

    def heal(self, track: Track, form: Form, index: int, why_not: str) -> int:
        """Returns the index of the form's action at which the replay goes on."""
        kit, action = self._kit, form.actions[index]
        screen = kit.eyes.look()
        control = describe_control(action)
        reason = f"{control[0].upper()}{control[1:]} {why_not}."
        if track.step.optional:
            raise StepStopped("drift", reason, absent=True)
        self._stop_at_known_heal(track, screen, reason)
        if action.control and kit.lens.blind:
            reason += " The app has no string tables for this language, so only ids were matched."
            raise StepStopped("untranslatable", reason)
        if kit.job.replay == "no_heal":
            raise StepStopped("drift", reason)
        repairs = Repairs(kit, screen, action, successor(form, index))
        if proposal := repairs.propose():
            # One reworded screen is one change, however many actions are taken on it.
            is_counted = proposal.kind == "keep" and self._reworded == action.screen.name
            if not is_counted:
                self._breaker.admit(reason)
            self._reworded = action.screen.name if proposal.kind == "keep" else None
            return self._apply(track, form, index, screen, proposal, reason)
        if kit.job.model is None or repairs.shows_trouble:
            raise StepStopped("drift", reason)
        consultation = Consultation(kit, self._actor, kit.job.model, track)
        return consultation.heal(form, index, reason, lambda: self._breaker.admit(reason))

    def heal_last_screen(self, screen: Screen, proved: bool) -> None:
        """An action replayed, and the screen that it led to is not the recorded one."""
        track = next(track for track in reversed(self._kit.trail.tracks) if track.actions)
        kit, words = self._kit, describe_action(track.actions[-1])
        reason = f"{words} led to another screen than the recorded one."
        self._stop_at_known_heal(track, screen, reason)
        # A check of a refusal has recorded the app's complaint.
        ends = self._actor.last.screens if self._actor.last else ()
        repairs = Repairs(kit, screen, track.actions[-1], next(iter(ends), None))
        if not proved or kit.job.replay == "no_heal" or repairs.shows_trouble:
            raise StepStopped("drift", reason)
        self._breaker.admit(reason)
        why = "the screen after it has changed, and the expectations hold there"
        track.repairs.append(Repair(words, words, why, kit.journal.entries[-1].shot))

    def _apply(
        self, track: Track, form: Form, index: int, screen: Screen, proposal: Proposal, reason: str
    ) -> int:
        kit, old, element = self._kit, form.actions[index], proposal.element
        was, shot = describe_action(old), kit.eyes.shoot(screen)
        if element is None:
            kit.trail.arrive(screen, shot)
            track.repairs.append(Repair(was, "Nothing", proposal.why, shot))
            track.after, track.after_shot = kit.signer.sign(screen), shot
            kit.journal.action(track.step, f"Leave out: {was}", "healed", shot)
            self._actor.forget()
            return index + 1
        control = None
        if element is not screen.root:
            hints = old.control.anchor if old.control else ()
            place = old.control.place if old.control and old.control.by_place else None
            control = kit.controls.describe(
                screen,
                element,
                step=track.step.text,
                hints=hints,
                place=place,
                by_row=bool(old.control and old.control.by_row),
            )
        is_swap = proposal.kind != "dismiss"
        new = old.model_copy(update={"control": control, "screen": kit.signer.sign(screen)})
        if not is_swap:
            new = Action(verb="tap", control=control, screen=new.screen)
        now = describe_action(new) if is_swap else f"{describe_action(new)}, then {was}"
        track.repairs.append(Repair(was, now, proposal.why, shot, element.frame))
        if not self._actor.act(track, RecordedGoal(kit, [new]), lambda at: new, "healed"):
            raise StepStopped("drift", reason)
        following = successor(form, index) if is_swap else old.screen
        if following and proposal.kind == "keep" and following.name == old.screen.name:
            following = new.screen  # It stays on the reworded screen.
        if following:
            self._actor.confirm_heal(following, old.effect if is_swap else "content")
        return index + is_swap

    def _stop_at_known_heal(self, track: Track, screen: Screen, reason: str) -> None:
        """A heal that is not accepted touches only the runs that meet its change."""
        known = [h for h in self._kit.job.heals if h.step_key == track.step.key]
        for heal in sorted(known, key=lambda heal: heal.state != "rejected"):
            if heal.state != "accepted" and self._meets(heal.form, track.actions, screen):
                raise known_heal_stop(heal, reason)

    def _meets(self, form: Form, done: Sequence[Action], screen: Screen) -> bool:
        if not starts_with(form, done):
            return False
        if len(form.actions) > len(done):
            return RecordedGoal(self._kit, [form.actions[len(done)]]).aim(screen) is not None
        return form.after is not None and self._kit.signer.resembles(screen, form.after)


def known_heal_stop(heal: KnownHeal, reason: str) -> StepStopped:
    if heal.state == "rejected":
        advice = "A heal of this change was rejected. If it is meant after all, run with --fresh."
    else:
        advice = "A heal of this change waits for review: checkfarm heals."
    return StepStopped("drift", f"{reason} {advice}", heal=heal)


def proposal_of(kit: Kit, track: Track) -> HealProposal:
    form, mask, repairs = track.form, kit.variables.mask, track.repairs
    screens = [*(action.screen for action in form.actions), *filter(None, [form.after])]
    # Titles, unlike whole screens, are the same on every device.
    titles = [screen.name for screen in screens]
    return HealProposal.model_validate(
        {
            "step_key": track.step.key,
            "fingerprint": digest(track.step.key, form.identity, titles),
            "form": form,
            "step": track.step.number,
            "text": mask(track.step.text),
            "from": mask(", then ".join(dict.fromkeys(repair.was for repair in repairs))),
            "to": mask(", then ".join(repair.now for repair in repairs)),
            "why": mask("; ".join(dict.fromkeys(repair.why for repair in repairs))),
            "before": snapshot_of(repairs[0].shot),
            "after": snapshot_of(track.after_shot),
            "outline": repairs[0].outline,
        }
    )
