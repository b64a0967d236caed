"""What a submitter sends and reads."""

import secrets
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import ConfigDict, Field, field_validator, model_validator

from checkfarm_core.checks.project import DRAFTS_FOLDER
from checkfarm_core.findings import Strictness
from checkfarm_core.models import Message, Sha256
from checkfarm_core.recordings import Recording
from checkfarm_core.results import AttemptResult
from checkfarm_core.verdicts import Outcome

Item = TypeVar("Item")

ReplayMode = Literal["replay", "fresh", "no_heal"]
SuiteId = Annotated[str, Field(pattern=r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{4}$")]


def new_suite_id(moment: datetime) -> str:
    return f"{moment:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class Request(Message):
    """Written by people too, so a misspelt field is refused rather than skipped."""

    model_config = ConfigDict(extra="forbid")


class Page(Message, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


class Build(Message):
    id: Sha256 = Field(description="The archive's SHA-256")
    size: int
    bundle: str
    name: str
    version: str
    base_language: str
    languages: tuple[str, ...]
    virtual: bool
    platform: Literal["simulator", "iphone"] | None = Field(
        default=None, description="What it was built for, if its Info.plist says"
    )
    minimum_ios: str | None = Field(default=None, examples=["17.0"])


class GitFacts(Request):
    branch: str | None = Field(default=None, max_length=255)
    head: str | None = Field(default=None, max_length=64)
    default_branch: str | None = Field(default=None, max_length=255)

    @field_validator("*")
    @classmethod
    def _empty_is_unknown(cls, text: str | None) -> str | None:
        """As when a CI job sends a variable that is not set."""
        return text or None


class SuiteOptions(Request):
    retries: int = Field(default=1, ge=0, le=3)
    update_snapshots: bool = Field(default=False, description="Any screen is the new baseline")
    a11y: Strictness | None = Field(default=None, description="Audit every check's screens")
    strict: bool = Field(default=False, description="A flaky check fails the suite")
    replay: ReplayMode = "replay"
    parallel: int | None = Field(default=None, ge=1, description="Most tasks running at once")
    priority: int = Field(default=0, ge=-10, le=10, description="Higher goes first")
    video: bool = Field(default=False, description="Record the screen")
    repeat: int = Field(default=1, ge=1, le=1000, description="Runs of each check")
    until_failure: bool = Field(default=False, description="A failure ends its check's repeats")
    fail_fast: bool = Field(default=False, description="The first failure cancels the rest")
    max_retries: int | None = Field(
        default=None, ge=0, le=100_000, description="Most retries in the whole suite"
    )
    supersede: bool = Field(default=False, description="Cancel the branch's older suites")
    auto_quarantine: bool = Field(default=False, description="Quarantine what history calls flaky")
    simulators_only: bool = Field(
        default=False, description="No iPhone stands in for a simulator, as a bare one may"
    )
    as_installed: bool = Field(
        default=False, description="With no build, an iPhone runs what it has despite `app.path`"
    )
    drafts: bool = Field(
        default=False, description="Checks in .mobster/drafts run, and count for nothing"
    )

    @model_validator(mode="before")
    @classmethod
    def _repeats_are_not_retried(cls, given: Any) -> Any:
        """Unless `retries` is given: a retry would hide what the repeats are to measure."""
        if isinstance(given, dict) and given.get("repeat", 1) not in (1, "1"):
            return {"retries": 0} | given
        return given

    @model_validator(mode="after")
    def _has_repeats_to_end(self) -> Self:
        if self.until_failure and self.repeat == 1:
            raise ValueError("`until_failure` needs a `repeat` of 2 or more")
        return self

    def is_draft(self, file: str) -> bool:
        return self.drafts and file.startswith(f"{DRAFTS_FOLDER}/")


class SuiteRequest(Request):
    files: dict[str, str] = Field(description="The project's files, by path from its root")
    assets: dict[str, Sha256] = Field(
        default={}, description="Its uploaded seed files, media, payloads and baselines, by path"
    )
    checks: list[str] | None = Field(default=None, description="Default: all in .mobster/checks")
    build: Sha256 | None = Field(default=None, description="The build for every check")
    builds: dict[str, Sha256] = Field(default={}, description="Builds by the checks' `app.path`")
    sims: list[str] = []
    devices: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        default=[], max_length=100, description="iPhones, by name, UDID or pool"
    )
    locales: list[str] = []
    tags: list[str] = []
    failed: bool = Field(default=False, description="Only what did not pass in the last suite")
    env: dict[str, str] = Field(default={}, description="Overrides of the checks' `vars`")
    secrets: dict[str, str] = Field(default={}, repr=False)
    options: SuiteOptions = SuiteOptions()
    git: GitFacts = GitFacts()
    id: SuiteId | None = Field(
        default=None, description="For a caller that names the suite before its build is ready"
    )


class Summary(Message):
    passed: int = 0
    failed: int = 0
    needs_review: int = Field(default=0, alias="needsReview")
    couldnt_run: int = Field(default=0, alias="couldntRun")
    flaky: int = 0
    quarantined: int = 0


class Outlook(Message):
    position: int | None = Field(
        default=None, description="1 when no queued suite goes before it on its devices"
    )
    waiting_for: str | None = Field(default=None, description="What holds it up, if anything does")
    seconds_left: float | None = Field(
        default=None, description="An estimate. None with no history, or no device to run on."
    )


class Suite(Message):
    id: str
    project: str
    state: Literal["queued", "running", "finished"]
    cancelled: bool = False
    total: int
    done: int
    summary: Summary
    exit_code: int | None = Field(default=None, description="Set once it is finished")
    created_at: datetime
    finished_at: datetime | None = None
    git: GitFacts = GitFacts()
    notes: tuple[str, ...] = ()
    outlook: Outlook | None = Field(default=None, description="Of one unfinished suite, not a list")
    url: str | None = Field(default=None, description="Its page, in a shared lab's dashboard")


class HealedStep(Message):
    id: str = Field(description="The heal's")
    step: int = Field(description="The number of the check's step; 0 for `before` and `after`")
    from_: str = Field(alias="from")
    to: str

    def __str__(self) -> str:
        return f"step {self.step}: {self.from_} → {self.to}"


class HealLinks(Message):
    healed: tuple[HealedStep, ...] = Field(default=(), description="Staged, one for each proposal")
    met: HealedStep | None = Field(default=None, description="The unaccepted one that stopped it")


class Task(Message):
    id: str
    check: str
    file: str
    variant: str = Field(default="", examples=["dark, large"])
    device: str = Field(examples=["iPhone 17 Pro · iOS 26.4"])
    locale: str | None
    repeat: int = Field(default=1, description="Which of the check's repeats it is")
    state: Literal["queued", "running", "finished"]
    waiting_for: str | None = None
    attempts: int = 0
    outcome: Outcome | None = None
    flaky: bool = False
    quarantined: bool = False
    duration_ms: int | None = None
    replay: Literal["replayed", "healed", "live"] | None = None
    heals: HealLinks = HealLinks()


class Event(Message):
    """The data of one server-sent event. `suite_finished` is the last."""

    id: int
    kind: Literal[
        "task_started", "task_retrying", "task_waiting", "task_finished", "suite_finished"
    ]
    task: Task | None = None
    suite: Suite | None = None


class Attempt(Message):
    id: str
    suite_id: str
    task_id: str
    number: int
    state: Literal["running", "finished", "lost"]
    worker: str
    device: str
    claimed_at: datetime
    finished_at: datetime | None = None
    outcome: Outcome | None = None
    result: AttemptResult | None = None
    heals: HealLinks = HealLinks()
    evidence: AttemptResult | None = Field(
        default=None, description="A result that came with a stale token, and counts for nothing"
    )


class StoredRecording(Message):
    id: int
    file: str
    path_digest: str
    kind: str
    virtual: bool
    device_model: str
    ios_major: int
    model: str = Field(description="The model that took part; empty when none did")
    updated_at: datetime
    recording: Recording
