"""Two suites compared, as a command and a tool tell it."""

from typing import TYPE_CHECKING

from checkfarm.output import Output, counted

if TYPE_CHECKING:
    from checkfarm_core.wire.comparing import SuiteComparison

_STYLES = {"fixed": "green", "regressed": "red", "still_failing": "red"}


def show_comparison(compared: "SuiteComparison", output: Output) -> None:
    for case in (each for each in compared.cases if each.observed_transition != "still_passing"):
        word = case.observed_transition
        where = " · ".join(filter(None, (case.check, case.device, case.locale)))
        output.line((f"{word.replace('_', ' '):14}", _STYLES.get(word, "yellow")), where)
        for now_true in (*case.fixed_fields, *case.fixed_expectations):
            output.line(f"{'':14}now holds: {now_true}")
    cases = counted(compared.cases_total, "case")
    output.line(
        f"{cases}: the base {compared.base_verdict}, the candidate {compared.candidate_verdict}."
    )
    if compared.verified_fix:
        output.line(("Verified fix: a persisted value failed, and then passed.", "bold green"))
    else:
        output.line(("No verified fix." if compared.comparable else "Not comparable.", "bold"))
    for reason in compared.reasons:
        output.line(f"  {reason}")
    for is_so, what in (
        (compared.screen_fix, "A screen's expectation"),
        (compared.crash_fix, "A crash"),
    ):
        if is_so:
            output.line(f"{what} went from failing to passing, with only the build changed.")
