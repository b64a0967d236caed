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
from checkfarm_client.folder import ProjectFolder
from checkfarm_client.impact.diffing import diff_from
from checkfarm_client.impact.selecting import select
from tests.benchmarks.selection_commits import MIX
from tests.benchmarks.selection_suite import write_checks
from tests.impact.pantry import broken, record, run_suite
from tests.pr.support import commit, git, sample_repository, xcode_env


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
    recordings = record(lab, root)
    assert broken(run_suite(root, recordings)) == {}
    rows = defaultdict(list)
    for kind, what in commits(root, seed):
        impact = select(lab, ProjectFolder.find([root]), diff_from(root, "main"))
        picked = {pick.file.stem for pick in impact.picks}
        failed = broken(run_suite(root, recordings))
        missed = {name: why for name, why in failed.items() if name not in picked}
        counts = len(failed), len(missed), len(picked) / impact.total, len(failed) / impact.total
        rows[kind].append(counts)
        print(
            f"{kind}, {what}: {len(failed)} broken, {len(picked)} picked", missed or "", flush=True
        )
    print(f"\n{impact.total} checks\n| Kind | Commits | Broken checks | Missed | Picked | Broken |")
    everything = [row for each in rows.values() for row in each]
    for kind, found in (*rows.items(), ("all", everything)):
        failed, missed, *shares = zip(*found, strict=True)
        means = " | ".join(f"{statistics.mean(each):.0%}" for each in shares)
        print(f"| {kind} | {len(found)} | {sum(failed)} | {sum(missed)} | {means} |")
    print(f"{sum(row[0] > 0 for row in everything)} commits broke a check")


def main(seed="1"):
    with tempfile.TemporaryDirectory() as scratch, xcode_env(Path(scratch, "xcode")) as variables:
        os.environ.update(variables)
        root = sample_repository(Path(scratch, "pantry"))
        write_checks(root)
        commit(root, "Add checks")
        with embedded_lab(Path(scratch, "home"), "pantry", ()) as lab:
            measure(lab, root, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
