"""Heals in front of a person: after a suite, and in `checkfarm heals`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from checkfarm import environment
from checkfarm.output import Output, counted
from checkfarm_client import Lab, LabError
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.git import git_facts
from checkfarm_client.heals import Review, save_frames
from checkfarm_client.suites import Reports, results_folder
from checkfarm_core.wire.heals import Heal, Settled, by_file, frame_paths, listing


def start_review(
    lab: Lab, folder: ProjectFolder | None, branch: str | None, all_branches: bool
) -> Review:
    """The embedded lab is one person's, so it has no other branches to keep out of."""
    own = git_facts(folder.root if folder else Path.cwd(), os.environ).branch or ""
    if branch is None and not all_branches and environment.setting("SERVER"):
        branch = own
    return Review(lab, folder, own, branch)


def after_suite(lab: Lab, root: Path, reports: Reports, output: Output) -> None:
    """The lab has the heals, so trouble with their files changes no verdict."""
    document = json.loads(reports.results.read_bytes())
    checks, branch = document["checks"], document.get("git", {}).get("branch")
    results = [result for check in checks for result in check["results"]]
    heals = [heal for result in results for heal in (*result["healed"], result["metHeal"]) if heal]
    if waiting := {heal["id"] for heal in heals if heal["state"] == "waiting"}:
        verb = "waits" if len(waiting) == 1 else "wait"
        words = f"{counted(len(waiting), 'healed step')} {verb} for review: checkfarm heals"
        output.line((words, "yellow"))
    folder = ProjectFolder(root, tuple(dict.fromkeys(check["file"] for check in checks)))
    try:
        frames = [path for heal in heals for path in heal["frames"].values()]
        save_frames(lab, frames, reports.results.parent)
    except (LabError, OSError) as error:
        output.line(f"The heals' frames could not be saved: {error}")
    sync_files(Review(lab, folder, branch or "", None), output)


def sync_files(review: Review, output: Output) -> None:
    try:
        review.sync_files()
    except (LabError, OSError) as error:
        output.line(f"The .heal.yaml files could not be brought up to date: {error}")


def show_heals(review: Review, heals: Sequence[Heal], output: Output, how: str) -> dict[str, Any]:
    """Returns the `review_heals` document, whose frames are local files. `how` is how to settle."""
    folder = results_folder(review.folder.root) if review.folder else environment.home()
    waiting = [heal for heal in heals if heal.state == "waiting"]
    save_frames(review.lab, [path for heal in heals for path in frame_paths(heal).values()], folder)
    document = listing(heals)
    for check, own in zip(document["heals"], by_file(heals).values(), strict=True):
        output.line((check["name"], "bold"), "  ", (check["check"], "dim"))
        for entry, heal in zip(check["heals"], own, strict=True):
            entry["frames"] = {
                k: path and str(folder / path) for k, path in entry["frames"].items()
            }
            _show_heal(heal, entry["frames"], output)
    if waiting:
        output.line(f"{counted(len(waiting), 'healed step')} to review. {how}")
    else:
        where = f' on the branch "{review.branch}"' if review.branch else ""
        output.line(f"No heal waits for review{where}.")
    if review.branch is not None:
        elsewhere = [heal for heal in review.lab.heals() if review.branch not in heal.branches]
        if elsewhere:
            output.line(f"Other branches have {len(elsewhere)}: checkfarm heals --all-branches")
    return document


def _show_heal(heal: Heal, frames: dict[str, str | None], output: Output) -> None:
    output.line(f"  {heal.id}  {heal}")
    facts = {
        "state": "; ".join(map(str, filter(None, (heal.decision, heal.outdated)))),
        "why": heal.why,
        "met on": ", ".join(heal.devices) + (", virtual" if heal.virtual else ""),
        "branch": ", ".join(filter(None, heal.branches)),
    }
    if heal.outdated:
        facts["state"] = f"{heal.state}: {facts['state']}"
    for name, value in (facts | frames).items():
        if value:
            output.line((f"    {name:8}", "dim"), value)


def show_settled(settled: Settled, output: Output) -> None:
    for heal in settled.heals:
        output.line((f"{settled.action.capitalize()}ed ", "bold"), f"{heal.file}, {heal}")
    if settled.action == "reject":
        output.line("A run that meets such a change now fails, until you record it with --fresh.")
