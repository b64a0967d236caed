import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from checkfarm_api.notifications import outbox, slack
from checkfarm_core.verdicts import PASSED, failed
from checkfarm_core.wire.notifications import Notice, NoticeEvent, ToldCause
from tests.api.healing import FRAMES, RECORDED, STEPS, proposal
from tests.api.support import FAILED, bearer, check, checks, ok, refusal
from tests.schedules.support import notifications

MARKUP = "<!channel> @here <@U1> *R&D*"


@pytest.fixture
def run(team):
    worker = team.worker()

    def suite(*outcomes, kind="webhook", on="fail", files=None, branch="main", **options):
        rule = notifications(f"{kind}: {{destination: Team channel, on: {on}}}")
        request = {"git": {"branch": branch}, "options": {"retries": 0} | options}
        suite_id = team.lab.submit((files or checks("a")) | rule, **request)
        for outcome in outcomes:
            worker.run(outcome)
        return suite_id

    suite.worker = worker
    return suite


def later(**length):
    return datetime.now(UTC) + timedelta(**length)


def test_only_the_operator_allows_a_destination_and_its_url_stays_hidden(team, receiver, run):
    http, admin = team.lab.http, bearer(team.lab.token(team.name, "admin"))
    body = {"name": "Team channel", "kind": "webhook", "url": receiver.url}
    assert "whole lab" in refusal(http.post("/destinations", json=body, headers=admin), 403)
    refusal(http.get("/destinations", headers=admin), 403)
    assert "hush" not in refusal(http.post("/destinations", json=body | {"url": "hush-hush"}))
    team.lab.token("others", "viewer")
    secret = team.allow(receiver, project="others")["secret"]
    assert "may not use" in team.lab.suite(run(FAILED))["notes"][0]
    [delivery] = team.deliver()
    assert (delivery["state"], receiver.posts) == ("failed", [])
    assert "may not use" in delivery["error"]
    stored = b"".join(path.read_bytes() for path in team.lab.settings.home.glob("checkfarm.db*"))
    shown = stored + http.get("/destinations").content + http.get("/audit").content
    assert b"Team channel" in stored
    assert not [word for word in ("hush-hush", secret) if word.encode() in shown]


def test_a_webhook_is_signed_and_groups_failures_with_their_owner_and_note(team, receiver, run):
    secret = team.allow(receiver)["secret"]
    suite_id = run(FAILED, FAILED, files=checks("b", a=check("owner: '@accounts'")))
    [cause] = team.lab.get("/history/causes")["items"]
    ok(team.lab.http.put(f"/history/causes/{cause['id']}/note", json={"text": "Known"}))
    team.deliver()
    [post] = receiver.posts
    data = Webhook(secret).verify(post.body, post.headers)["data"]
    assert data["headline"] == f"{team.name}: main failed"
    assert data["url"] == f"https://lab.example.test/p/{team.name}/suites/{suite_id}"
    [told] = data["causes"]
    assert (told["tasks"], told["owners"], told["note"]) == (2, ["@accounts"], "Known")


def test_fail_fix_and_always(team, receiver, run):
    team.allow(receiver)
    both = {"on": "[fail, fix]"}
    run(PASSED, **both)
    broke = run(FAILED, **both)
    run(PASSED, branch="topic", **both)
    run(PASSED, files=checks("b"), **both)
    ok(team.lab.http.post(f"/suites/{run(on='always')}/cancel"))
    run(on="always")
    fixed = run(PASSED, supersede=True, **both)
    run(PASSED, **both)
    passed = run(PASSED, on="always")
    fast = run(FAILED, files=checks("a", "b"), fail_fast=True)
    run(PASSED)
    assert [(each["suite_id"], each["type"]) for each in team.deliver()] == [
        (broke, "suite.failed"),
        (fixed, "suite.fixed"),
        (passed, "suite.passed"),
        (fast, "suite.failed"),
    ]


def test_a_waiting_heal_is_told_though_the_suite_passed(team, receiver, run):
    team.allow(receiver, "slack")
    run(files=STEPS, kind="slack")
    run.worker.run(recording=RECORDED)
    run(files=STEPS, kind="slack")
    run.worker.run(blobs=FRAMES, healed=[proposal()])
    team.deliver()
    [post], [heal] = receiver.posts, team.lab.get("/heals")["items"]
    assert post.json["text"].endswith("main passed, with heals to review")
    assert f"/heals/{heal['id']}|Review it>" in post.body.decode()


def test_markup_stays_text_in_slack(team, receiver, run):
    team.allow(receiver, "slack")
    files = checks(a=check(f"name: '{MARKUP}'\nowner: '{MARKUP}'"))
    run(failed("assertion", MARKUP), kind="slack", files=files, branch=MARKUP)
    team.deliver()
    [post] = receiver.posts
    whole = json.dumps(post.json, ensure_ascii=False)
    assert whole.count("&lt;!channel&gt;") >= 5
    assert not [word for word in ("<!", "<@", "@here", "R&D") if word in whole]
    marked = [e["text"] for block in post.json["blocks"] for e in block.get("elements", ())]
    assert [text.split("/")[2] for text in marked] == ["lab.example.test"] * 2
    assert {b["text"]["type"] for b in post.json["blocks"] if "text" in b} == {"plain_text"}


def test_a_long_text_is_cut_to_slacks_limits_between_entities():
    notice = Notice(headline="&" * 400, project="p", reason="<" * 1000)
    event = NoticeEvent(type="schedule.refused", timestamp=later(), data=notice)
    texts = [block["text"]["text"] for block in slack.message(event)["blocks"]]
    assert texts == ["&amp;" * 29 + "…", "&lt;" * 749 + "…"]


def test_causes_give_way_until_slack_takes_the_whole():
    facts = {"verdict": "failed", "tasks": 1, "checks": ["a"], "devices": ["b"], "owners": []}
    cause = ToldCause(title="<" * 300, note="&" * 300, **facts)
    notice = Notice(headline="h", project="p", suite_id="s", causes=[cause] * 8, more_causes=2)
    blocks = slack.message(NoticeEvent(type="suite.failed", timestamp=later(), data=notice))[
        "blocks"
    ]
    assert len(json.dumps(blocks)) <= 12_000
    assert (len(blocks), blocks[-1]["text"]["text"]) == (7, "Other causes: 6")


def test_retries_wait_as_asked_keep_their_id_and_keep_the_order(team, receiver, run):
    team.allow(receiver)
    receiver.replies += [(429, {"Retry-After": 3000}, ""), (500, {}, receiver.url)]
    for outcome in (FAILED, PASSED):
        run(outcome, on="always")
    for seconds, tries in ((None, [1, 0]), (2000, [1, 0]), (3600, [2, 0]), (3610, [2, 0])):
        deliveries = team.deliver(seconds and later(seconds=seconds))
        assert [each["tries"] for each in deliveries] == tries
    assert deliveries[0]["error"] == "It answered 500."
    first, second = team.deliver(later(hours=2))
    assert (first["state"], second["state"]) == ("sent", "sent")
    assert [p.headers["webhook-id"] for p in receiver.posts] == [first["id"]] * 3 + [second["id"]]


def test_what_cannot_work_is_given_up_and_shown(team, receiver, run):
    team.allow(receiver, "slack")
    moved = (307, {"Location": f"{receiver.url}/elsewhere"}, "")
    receiver.replies += [(403, {}, "action_prohibited"), moved, (503, {}, ""), (503, {}, "")]
    for _ in range(3):
        run(FAILED, kind="slack")
    assert [each["state"] for each in team.deliver()] == ["failed", "failed", "pending"]
    assert [(each["state"], each["error"][:35]) for each in team.deliver(later(days=1))] == [
        ("failed", "It answered 403 action_prohibited."),
        ("failed", "It answered 307, and no redirect is"),
        ("failed", "It answered 503."),
    ]
    assert {post.path for post in receiver.posts} == {"/services/T0/hush-hush"}


def test_a_delivery_outlives_the_process_that_was_sending_it(team, receiver, run, monkeypatch):
    def die(*_):
        raise SystemExit

    team.allow(receiver)
    run(FAILED)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "post", die)
        with pytest.raises(SystemExit):
            team.deliver()
    assert team.deliver()[0]["state"] == "pending"
    assert (team.deliver(later(minutes=6))[0]["state"], len(receiver.posts)) == ("sent", 1)


def test_a_quarantine_is_no_fix_and_a_silent_rerun_hides_none(team, receiver, run):
    team.allow(receiver)
    listed = checks("a") | {".mobster/quarantine.yaml": "- a"}
    broke = run(FAILED, on="fix")
    run(FAILED, on="fix", files=listed)
    assert team.deliver() == []
    ok(team.lab.http.post(f"/suites/{broke}/rerun"))
    run.worker.run()
    fixed = run(PASSED, on="fix")
    assert [(each["suite_id"], each["type"]) for each in team.deliver()] == [(fixed, "suite.fixed")]
