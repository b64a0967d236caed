"""What is kept in a pull request's folder: its plan at the start, and `pr.json` at the end."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from checkfarm_client.folder import RESULTS_FOLDER, write_whole
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.models import Message
from checkfarm_core.verdicts import Verdict
from checkfarm_core.wire.suites import Summary

DraftMode = Literal["run", "write", "off"]
GitHubMode = Literal["check", "comment", "off"]

PLAN_FILE = "pr-plan.json"
REPORT_FILE = "pr.json"
COMMENT_FILE = "pr-comment.md"


def suite_folder(root: Path, suite_id: str) -> Path:
    return root / RESULTS_FOLDER / Path(suite_id).name


class Record(Message):
    model_config = ConfigDict(alias_generator=to_camel)

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            raise CheckfarmError(
                f"There is no {file}. Ask in the checkout that started that pull request's suite."
            ) from None
        except ValidationError:
            raise CheckfarmError(f"{file} is damaged. Test the pull request again.") from None

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, self.model_dump_json(indent=2) + "\n")


class Screen(Record):
    name: str
    files: tuple[str, ...]
    covered: bool


class Picked(Record):
    name: str
    file: str
    reasons: tuple[str, ...]


class Draft(Record):
    screen: str
    file: str
    text: str
    not_run: str = Field(default="", description="Why it was only written")
    status: Verdict | Literal["written"] = "written"
    reason: str = ""


class WaitingHeal(Record):
    id: str
    check: str
    file: str
    step: int
    from_: str = Field(alias="from")
    to: str


class Plan(Record):
    """Paths are from the project's root."""

    suite: str
    base: str
    merge_base: str
    head: str
    dirty: bool
    project: str = Field(description="The project's folder in its repository; empty at the top")
    github_mode: GitHubMode
    screens: tuple[Screen, ...] = ()
    picked: tuple[Picked, ...] = ()
    total_checks: int = 0
    untraced: tuple[str, ...] = ()
    weakened: tuple[str, ...] = Field(default=(), description="How checks may now prove less")
    stale: tuple[str, ...] = Field(default=(), description="Why the build may lack the change")
    drafts: tuple[Draft, ...] = ()
    heals: tuple[WaitingHeal, ...] = ()
    app: str | None = None
    testflight: str | None = None
    submitted: bool = False
    error: str | None = Field(default=None, description="Why no check could run")
    build_errors: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        """Why a pass may say less than it seems to."""
        stale = [f"This may not have tested the change. {each}" for each in self.stale]
        return stale + [f"A check may prove less: {each}" for each in self.weakened]


class Row(Record):
    """One task. `frame` and `gif` are from the suite's folder."""

    check: str
    file: str
    device: str
    locale: str | None
    status: Verdict
    class_: str | None = Field(alias="class")
    reason: str
    cause: str | None
    expected: str
    found: str
    draft: bool
    quarantined: bool
    flaky: bool
    attempt: str | None = Field(description="The one that gave its verdict")
    command: str = Field(description="Runs it again")
    steps: tuple[str, ...] = ()
    frame: str | None = None
    gif: str | None = None

    @property
    def where(self) -> str:
        return " · ".join(filter(None, (self.device, self.locale)))

    @property
    def counts_against(self) -> bool:
        return self.status is not Verdict.PASSED and not (self.draft or self.quarantined)


class Report(Plan):
    schema_: str = Field(default="mobster.test-pr/1", alias="schema")
    exit_code: int
    headline: str
    counts: Summary = Summary()
    cancelled: bool = False
    rows: tuple[Row, ...] = ()
    url: str | None = Field(default=None, description="The suite's page, in a shared lab")
    github: tuple[str, ...] = Field(default=(), description="What was posted, or why not")
