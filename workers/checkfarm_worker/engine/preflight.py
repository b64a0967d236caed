"""What can be known before the device is touched."""

from checkfarm_core.checks.steps import acts, walk_steps
from checkfarm_core.recordings import RecordedStep
from checkfarm_core.verdicts import couldnt_run
from checkfarm_worker.engine.job import Job
from checkfarm_worker.engine.live import intents_of, needs_model
from checkfarm_worker.engine.steps import certain_actions, numbered
from checkfarm_worker.engine.stops import Halt


def usable_steps(job: Job) -> dict[str, RecordedStep]:
    """The recorded steps that this run may replay, by key."""
    if job.recording is None or job.replay == "fresh":
        return {}
    # Another model records a path of its own. With no model, any path replays.
    name = job.model.name if job.model and job.replay != "no_heal" else None
    if name and job.recording.model not in (None, name):
        return {step.key: step for step in job.recording.steps if not step.forms[0].model}
    return {step.key: step for step in job.recording.steps}


def refuse_early(job: Job, recorded: dict[str, RecordedStep]) -> None:
    for number, top_key, top in numbered(job.check):
        for key, step in certain_actions(top_key, top):
            forms = recorded[key].forms if key in recorded else ()
            writes = any(action.live_text for form in forms for action in form.actions)
            if job.replay == "no_heal" and (writes or not forms):
                lack = "types text that a model writes" if writes else "has no recording"
                reason = (
                    f'Step {number}, "{step}", {lack} for this device and iOS version, so '
                    "--no-heal cannot replay it. Run once without --no-heal, or with --fresh."
                )
                raise Halt(couldnt_run("replay", reason))
            if job.model is None and (writes or (not forms and intents_of(job, step) is None)):
                raise needs_model(job, number, str(step))
        if job.model is None and not recorded:
            for step in filter(acts, walk_steps([top])):
                if intents_of(job, step) is None:
                    raise needs_model(job, number, str(step))
