"""Runs the rules that an attempt asks for, and gives each finding its level."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from checkfarm_core.checks.model import Check
from checkfarm_core.findings import Level, Strictness, Subject, comparable
from checkfarm_core.locales.translator import Translator
from checkfarm_core.recordings import Recording
from checkfarm_core.results import Finding
from checkfarm_core.screens.model import Screen
from checkfarm_core.screens.rows import gist
from checkfarm_core.text import shorten
from checkfarm_worker.audits import labels, layout, mirroring, targets, wording
from checkfarm_worker.audits.bundle import audit_bundle
from checkfarm_worker.audits.rules import RULES, Hit, Rule, Setting, View

# Importing one registers its rules.
RULE_MODULES = (labels, layout, mirroring, targets, wording)

_MOST_OUTLINES = 20


class RuleAuditor:
    def __init__(
        self,
        check: Check,
        asked: Strictness | None,
        app: Path | None,
        translator: Translator,
        locale: str | None,
        base_language: str,
        recording: Recording | None,
    ) -> None:
        self.strictness = check.strictness(asked)
        self._check, self._app = check, app
        self._known = set(map(comparable, check.a11y_known))
        size = check.conditions.only("content_size") or ""
        is_large = size.startswith("accessibility") or size.endswith("extra-large")
        self._setting = Setting(translator, locale, base_language, is_large, _seen_in(recording))
        wanted = {"a11y": self.strictness, "locale": locale}
        self._rules = [rule for rule in RULES if wanted[rule.audit]]

    def of_build(self) -> list[Finding] | None:
        if not (audits := [name for name in self._check.audit if name != "a11y"]):
            return []
        return audit_bundle(self._app, audits) if self._app else None

    def of_screen(
        self, screen: Screen, picture: Image.Image | None, mask: Callable[[str], str]
    ) -> list[Finding]:
        view = View(screen, picture, self._setting)
        return [self._finding(rule, hit, mask) for rule in self._rules for hit in rule.find(view)]

    def _finding(self, rule: Rule, hit: Hit, mask: Callable[[str], str]) -> Finding:
        element = hit.element
        label = element.label or element.placeholder
        finding = Finding(
            rule=rule.name,
            audit=rule.audit,
            level="warn",
            message=shorten(mask(hit.message), 400),
            fix=rule.fix,
            element=Subject(
                role=element.type,
                label=shorten(mask(label), 200),
                identifier=shorten(mask(element.id), 200),
                rect=element.frame,
            ),
            base_label=shorten(mask(self._setting.translator.base(label)), 200),
            outlines=tuple(each.frame for each in (element, *hit.others))[:_MOST_OUTLINES],
        )
        return finding.model_copy(update={"level": self._level(finding)})

    def _level(self, finding: Finding) -> Level:
        if finding.audit != "a11y":
            return "warn"
        if comparable(finding.accepted) in self._known:
            return "known"
        return "fail" if self.strictness == "strict" else "warn"


def _seen_in(recording: Recording | None) -> Callable[[str], bool] | None:
    forms = [form for step in recording.steps for form in step.forms] if recording else []
    screens = [*(a.screen for form in forms for a in form.actions), *(f.after for f in forms)]
    names = {mark.name for screen in screens if screen for mark in (*screen.marks, *screen.rows)}
    return (lambda text: gist(text) in names) if names else None
