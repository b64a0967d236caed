"""An agent's afternoon, played by the SDK's own client over stdio, on the sample's repository."""

import re
from pathlib import Path

from PIL import Image

from tests.mcp.support import agent_over_stdio, text_of
from tests.pr.support import commit, edit, sample_repository

SAVING = 'defaults.set(dailyReminder, forKey: "daily_reminder")'
FORGETTING = "print(dailyReminder)"


def test_edit_block_fix_pass_pull_request_heal_compare(tmp_path, xcode):
    root = sample_repository(tmp_path / "pantry", branch="tidy-settings")
    with agent_over_stdio(root) as agent:
        assert len(agent.tools()) == 10
        # With no recordings yet, a change to a screen runs and records each check that has steps.
        agent.wrote(edit(root, "AboutView.swift", '"About"', '"About Pantry"'))
        answer = agent.stop()
        assert "4 passed, in suite" in answer["systemMessage"]
        assert "decision" not in answer
        assert "AboutView" in answer["hookSpecificOutput"]["additionalContext"]

        agent.wrote(edit(root, "Preferences.swift", SAVING, FORGETTING))
        reason = agent.stop()["reason"]
        assert "The daily reminder stays on" in reason
        assert "After step 3: Relaunch" in reason
        with Image.open(reason.partition("Frame: ")[2].split("\n")[0]) as frame:
            assert frame.format == "JPEG"

        suites = set(root.glob(".mobster/test-results/2*"))
        assert list(agent.stop(again=True)) == ["systemMessage"]
        assert set(root.glob(".mobster/test-results/2*")) == suites

        broken = agent.finish("run_tests", pr=True, drafts="off", github="off")
        assert broken.structured_content["exit_code"] == 1
        assert [part.mime_type for part in broken.content[1:]] == ["image/jpeg"]

        agent.wrote(edit(root, "Preferences.swift", FORGETTING, "print(dailyReminder"))
        assert "Preferences.swift:" in agent.stop(again=True)["reason"]
        agent.wrote(edit(root, "Preferences.swift", "print(dailyReminder", SAVING))
        answer = agent.stop(again=True)
        assert "decision" not in answer
        fixed = re.fullmatch(r"checkfarm: 1 passed, in suite (.+)\.", answer["systemMessage"])[1]
        assert agent.stop() == {}

        edit(root, "AccountView.swift", 'PrimaryButton("Sign in")', 'PrimaryButton("Log in")')
        commit(root)
        result = agent.finish("run_tests", pr=True)
        healed = result.structured_content
        assert (healed["exit_code"], healed["counts"]["failed"]) == (0, 0)
        assert 0 < len(healed["picked"]) < 5
        assert "review_heals" in text_of(result)
        assert "steps before you merge" in Path(healed["comment"]).read_text()

        (waiting,) = agent.ask("review_heals").structured_content["heals"]
        assert waiting["heals"][0]["to"] == 'Tap "Log in"'
        accepted = agent.ask("review_heals", action="accept", checks=[root / waiting["check"]])
        assert accepted.structured_content["settled"][0]["steps"] == [4]
        assert "nothing to reject" in agent.refusal("review_heals", action="reject")

        compared = agent.ask(
            "compare_test_suites",
            base_suite_id=broken.structured_content["suite_id"],
            candidate_suite_id=fixed,
        ).structured_content
    assert (compared["baseVerdict"], compared["candidateVerdict"]) == ("failed", "passed")
    assert (compared["comparable"], compared["screenFix"]) == (True, True), compared["reasons"]
    assert compared["cases"][0]["observedTransition"] == "fixed"
