"""Whether selection picks every check that a commit breaks, and how much of the suite it picks.

    python -m tests.benchmarks.selection [SEED]

The truth is the whole suite, run on the build that the virtual `xcodebuild` makes of each commit.
"""

import os
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from checkfarm.embedded import embedded_lab
from checkfarm.slots import virtual_slots
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.impact.diffing import diff_from
from checkfarm_client.impact.selecting import select
from checkfarm_client.suites import Selection, prepare
from checkfarm_client.xcode import build_app
from checkfarm_core.devices import DEFAULT_MODEL
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import SuiteOptions
from tests.benchmarks.selection_commits import MIX
from tests.benchmarks.selection_suite import write_checks
from tests.pr.support import commit, git, sample_repository, xcode_env

_PHONES = 8


def broken_checks(lab, root, replay):
    options = SuiteOptions(retries=0, replay=replay)
    selection = Selection([root], app=build_app(root), options=options)
    with prepare(selection, os.environ) as prepared:
        prepared.upload_builds(lab)
        suite = lab.wait(lab.submit(prepared.request).id)
    failures = (task for task in lab.tasks(suite.id) if task.outcome.verdict is not Verdict.PASSED)
    return {Path(task.file).stem: task.outcome.reason for task in failures}


def commits(root, seed):
    """Leaves each checked out, on a branch of its own from main. No two are the same."""
    rng, seen = random.Random(seed), set()
    for change, count in MIX.items():
        while count:
            git(root, "switch", "--quiet", "--discard-changes", "--force-create", "topic", "main")
            what = change(root, rng)
            commit(root, what)
            if what not in seen:
                seen.add(what)
                count -= 1
                yield change.__name__.replace("_", " "), what


def measure(lab, root, seed):
    # With no healing, a step that would need a heal counts as broken too.
    for replay in ("replay", "no_heal"):
        if failures := broken_checks(lab, root, replay):
            raise SystemExit(f"The suite does not pass on main: {failures}")
    rows = defaultdict(list)
    for kind, what in commits(root, seed):
        impact = select(lab, ProjectFolder.find([root]), diff_from(root, "main"))
        picked = {pick.file.stem for pick in impact.picks}
        broken = broken_checks(lab, root, "no_heal")
        missed = {name: why for name, why in broken.items() if name not in picked}
        counts = len(broken), len(missed), len(picked) / impact.total, len(broken) / impact.total
        rows[kind].append(counts)
        print(
            f"{kind}, {what}: {len(broken)} broken, {len(picked)} picked", missed or "", flush=True
        )
    print(f"\n{impact.total} checks\n| Kind | Commits | Broken checks | Missed | Picked | Broken |")
    everything = [row for each in rows.values() for row in each]
    for kind, found in (*rows.items(), ("all", everything)):
        broken, missed, *shares = zip(*found, strict=True)
        means = " | ".join(f"{statistics.mean(each):.0%}" for each in shares)
        print(f"| {kind} | {len(found)} | {sum(broken)} | {sum(missed)} | {means} |")
    print(f"{sum(row[0] > 0 for row in everything)} commits broke a check")


def main(seed="1"):
    with tempfile.TemporaryDirectory() as scratch, xcode_env(Path(scratch, "xcode")) as variables:
        os.environ.update(variables)
        root = sample_repository(Path(scratch, "pantry"))
        write_checks(root)
        commit(root, "Add checks")
        with (
            virtual_slots([DEFAULT_MODEL] * _PHONES) as slots,
            embedded_lab(Path(scratch, "home"), "pantry", slots) as lab,
        ):
            measure(lab, root, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
