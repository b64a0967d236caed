"""Has the run's screens audited, off the device's path, and weighs what was found."""

from collections.abc import Callable, Iterable
from typing import Protocol

from PIL import Image

from checkfarm_core.findings import Strictness, comparable
from checkfarm_core.results import Finding
from checkfarm_core.screens.model import Screen
from checkfarm_core.verdicts import Outcome, Verdict, couldnt_run, failed, needs_review
from checkfarm_worker.engine.evidence import Evidence, Shot
from checkfarm_worker.engine.signatures import title_of
from checkfarm_worker.engine.stops import Halt
from checkfarm_worker.engine.variables import Variables

MOST_FINDINGS = 300
_NO_FRAME = "a screen's frame could not be taken, so its contrast is unknown"
_URGENCY = ("fail", "review", "warn", "known")


class Auditor(Protocol):
    strictness: Strictness | None

    def of_build(self) -> list[Finding] | None:
        """None when it needs a build, and has none."""

    def of_screen(
        self, screen: Screen, picture: Image.Image | None, mask: Callable[[str], str]
    ) -> list[Finding]: ...


class Audits:
    def __init__(self, auditor: Auditor | None, variables: Variables, evidence: Evidence) -> None:
        self.findings: list[Finding] = []
        self.screens = 0
        self._auditor = auditor
        self._variables = variables
        self._evidence = evidence
        self._found: dict[int, list[Finding]] = {}
        # Why a screen could not be audited whole.
        self._gaps: dict[int, str] = {}
        if auditor:
            evidence.on_picture = self._examine

    @property
    def decides(self) -> bool:
        return self._auditor is not None and self._auditor.strictness == "strict"

    def begin(self) -> None:
        found = self._auditor.of_build() if self._auditor else []
        if found is None:
            reason = "`audit` reads the build. Give the check an `app.path`, or pass --app."
            raise Halt(couldnt_run("usage", reason))
        self.findings = found

    def weigh(self, outcome: Outcome, shots: Iterable[Shot | None]) -> Outcome:
        """Only the `shots` that the run acted on or judged count: others may be in mid-slide."""
        gap = self._gather(filter(None, shots)) if self._auditor else None
        if outcome.verdict in (Verdict.COULDNT_RUN, Verdict.FAILED):
            return outcome
        if worst := [finding for finding in self.findings if finding.level == "fail"]:
            return failed("finding", _explain(worst))
        if outcome.verdict is not Verdict.PASSED:
            return outcome
        if doubts := [finding for finding in self.findings if finding.level == "review"]:
            return needs_review("finding", _explain(doubts))
        if self.decides and (gap or not self.screens):
            why = gap or "it saw no screen of the app"
            return needs_review("finding", f"The accessibility audit is not whole: {why}.")
        return outcome

    def _examine(self, screen: Screen, picture: Image.Image | None) -> None:
        """In the thread that encodes frames."""
        key = screen.fingerprint
        is_done = key in self._found and not (picture and self._gaps.get(key) == _NO_FRAME)
        if self._auditor is None or is_done or screen.system or screen.blank:
            return
        self._gaps.pop(key, None)
        # With secrets about, a frame is withheld whenever the screen moves.
        if picture is None and not self._variables.has_secrets:
            self._gaps[key] = _NO_FRAME
        mask = self._variables.mask
        try:
            found = self._auditor.of_screen(screen, picture, mask)
        except Exception as error:  # A rule's fault must not cost the frame or the verdict.
            found, self._gaps[key] = [], f"a rule met a {type(error).__name__}"
            self._evidence.log(self._gaps[key])
        if screen.cut_off:
            self._gaps[key] = "a screen's tree could not be read whole"
        title = mask(title_of(screen))
        self._found[key] = [finding.model_copy(update={"screen": title}) for finding in found]

    def _gather(self, shots: Iterable[Shot]) -> str | None:
        """Each finding once, however many reads, rows and screens show it."""
        kept: dict[object, Finding] = {}
        seen = set()
        for shot in shots:
            snapshot, key = shot.result(), self._evidence.fingerprint_of(shot)
            if key in seen or key not in self._found:
                continue
            seen.add(key)
            for finding in self._found[key]:
                _, _, label, identifier = entry = comparable(finding.accepted)
                name = (*entry, finding.level)
                identity = name if label or identifier else (name, finding.screen)
                first = kept.setdefault(identity, finding.model_copy(update={"snapshot": snapshot}))
                if first.snapshot is snapshot and first.element != finding.element:
                    outlines = (*first.outlines, *finding.outlines)[:20]
                    kept[identity] = first.model_copy(update={"outlines": outlines})
        self.screens = len(seen) if self._auditor and self._auditor.strictness else 0
        found = sorted((*self.findings, *kept.values()), key=lambda f: _URGENCY.index(f.level))
        self.findings = found[:MOST_FINDINGS]
        return next((self._gaps[key] for key in seen if key in self._gaps), None)


def _explain(findings: list[Finding]) -> str:
    first, more = findings[0], len(findings) - 1
    return str(first) + (f" There are {more} more." if more else "")
