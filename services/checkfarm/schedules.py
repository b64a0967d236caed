"""A project's schedules, as commands and a tool list them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from checkfarm import environment
from checkfarm.output import Output, counted
from checkfarm_core.ages import age

if TYPE_CHECKING:
    from checkfarm_core.wire.schedules import Firing, Publication, Schedules

_ENDINGS = {None: "is running", 0: "passed", 1: "failed", 2: "needs review", 3: "couldn't run"}


def schedules_of(paths: Sequence[Path] = ()) -> "Schedules":
    from checkfarm_client.folder import ProjectFolder
    from checkfarm_client.schedules import folder_schedules, published_schedules

    if not environment.setting("SERVER"):
        return folder_schedules(ProjectFolder.find(paths))
    with environment.shared_lab("This") as lab:
        return published_schedules(lab)


def show_schedules(schedules: "Schedules", output: Output) -> None:
    if schedules.publication:
        output.line(_published(schedules.publication))
    if not schedules.items:
        output.line("No schedules. Write .mobster/schedule.yaml, and run `checkfarm publish`.")
    for each in schedules.items:
        zone = ZoneInfo(each.timezone)
        facts = [f"{each.when} ({each.timezone})", counted(len(each.checks), "check")]
        facts += [f"on {', '.join(each.sims)}"] if each.sims else []
        facts += [f"next {each.next_at.astimezone(zone):%a %d %b %H:%M}"] if each.next_at else []
        output.line((each.name, "bold"), f"  {', '.join(facts)}")
        if each.last:
            output.line(f"  {each.last.due_at.astimezone(zone):%a %d %b %H:%M}: {_went(each.last)}")
    for warning in schedules.warnings:
        output.line((warning, "yellow"))


def _published(publication: "Publication") -> str:
    git, moment = publication.git, datetime.now(UTC)
    source = " ".join(filter(None, (git.branch, (git.head or "")[:10]))) or "outside git"
    text = f"Published {age(moment - publication.published_at)} ago, from {source}."
    if publication.builds:
        text += f" Its build is {age(moment - publication.build_published_at)} old."
    return text


def _went(firing: "Firing") -> str:
    if suite := firing.suite:
        ending = "was cancelled" if suite.cancelled else _ENDINGS[suite.exit_code]
        return f"suite {suite.id} {ending}."
    return f"{firing.state}. {firing.reason}" if firing.reason else "starting."
