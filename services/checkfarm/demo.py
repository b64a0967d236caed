"""The demo: the example project, run three times in an embedded lab of its own."""

import secrets
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from checkfarm.embedded import embedded_lab, models_for
from checkfarm.interrupts import Interrupts
from checkfarm.output import Output
from checkfarm.running import run_suite
from checkfarm.slots import virtual_slots
from checkfarm_client.suites import PreparedSuite, Selection, prepare
from checkfarm_core.checks.project import CHECKS_FOLDER, FOLDER, is_check_file
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import SuiteOptions, Task
from checkfarm_virtual import write_sample_app

_MARKER = ".checkfarm-demo"
# A failing expectation is polled for five seconds, and more devices overlap those waits.
_DEVICES = 6


@dataclass(frozen=True)
class _Act:
    title: str
    build: str
    expected: str
    exit_code: int
    # How its tasks with steps must have run, where that is the point.
    ways: set[str] | None = None

    def went_well(self, exit_code: int, suite: PreparedSuite, tasks: Sequence[Task]) -> bool:
        ways = {way for task in tasks if (way := suite.how_it_ran(task))}
        all_ran = all(t.outcome and t.outcome.verdict is not Verdict.COULDNT_RUN for t in tasks)
        return all_ran and exit_code == self.exit_code and self.ways in (None, ways)


_ACTS = (
    _Act(
        "The first run records in English, and the other locales replay that.",
        "build",
        expected="record and pass",
        exit_code=0,
        ways={"recorded", "replayed"},
    ),
    _Act(
        "The second run only replays.",
        "build",
        expected="pass by replay alone",
        exit_code=0,
        ways={"replayed"},
    ),
    _Act(
        "The third run is of a build with bugs, and should fail.",
        "build/buggy",
        expected="fail by the app's own fault",
        exit_code=1,
    ),
)


def example_project() -> Path:
    """Inside the package when it came from a wheel; in an editable install, in the checkout."""
    package = Path(__file__).resolve().parent
    shipped = package / "example"
    return shipped if shipped.is_dir() else package.parent.parent / "examples" / "pantry"


def sample_account() -> dict[str, str]:
    """The sample app takes any address, with any password of eight characters."""
    return {"PANTRY_EMAIL": "cook@example.test", "PANTRY_PASSWORD": secrets.token_hex(6)}


def run_demo(folder: Path) -> int:
    checks, output = lay_out(folder), Output()
    account = sample_account()
    with Interrupts() as interrupts, ExitStack() as stack:
        suites = [
            stack.enter_context(prepare(_selection(folder, checks, act), account)) for act in _ACTS
        ]
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="checkfarm-")))
        slots = stack.enter_context(virtual_slots(models_for(suites[0])))
        lab = stack.enter_context(embedded_lab(home, "pantry", slots))
        for number, (act, suite) in enumerate(zip(_ACTS, suites, strict=True), 1):
            output.line((f"{number}/{len(_ACTS)}  {act.title}", "bold cyan"))
            ran = run_suite(lab, suite, output, interrupts)
            output.line()
            if interrupts.exit_code:
                break
            if not act.went_well(ran.exit_code, suite, lab.tasks(ran.suite.id)):
                raise CheckfarmError(f"That run should {act.expected}. See {ran.reports.html}")
        else:
            output.line(f"The lab caught the bugs. The example project is in {folder}")
            output.line(
                f"Next, add a check to its {CHECKS_FOLDER}, and run `{_command()} test FILE`"
            )
    output.line(f"Report: {ran.reports.html}")
    return interrupts.exit_code or 0


def _command() -> str:
    """`make demo` installs it in a virtual environment that is not on PATH."""
    installed = Path(sys.executable).with_name("checkfarm")
    is_hidden = installed.exists() and not shutil.which("checkfarm")
    return shlex.quote(str(installed)) if is_hidden else "checkfarm"


def _selection(folder: Path, checks: Sequence[Path], act: _Act) -> Selection:
    options = SuiteOptions(retries=0, parallel=_DEVICES)
    return Selection(checks, app=folder / act.build / "Pantry.app", options=options)


def lay_out(folder: Path) -> list[Path]:
    """Writes the example and its builds, and returns its checks. Other files are left alone."""
    is_ours = (folder / _MARKER).exists()
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise CheckfarmError(f"{folder} exists, and the demo did not make it. Pass another --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text("`checkfarm demo` made this folder, and rewrites its example.\n")
    example, checks = example_project(), []
    for source in sorted((example / FOLDER).rglob("*")):
        name = source.relative_to(example)
        if source.is_file() and "test-results" not in name.parts:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
            if name.is_relative_to(CHECKS_FOLDER) and is_check_file(name.name):
                checks.append(folder / name)
    write_sample_app(folder / "build", "good")
    write_sample_app(folder / "build" / "buggy", "buggy")
    return checks
