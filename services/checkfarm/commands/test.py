"""`checkfarm test`."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from checkfarm import environment
from checkfarm.commands.arguments import (
    A11y,
    CheckPaths,
    EnvFile,
    KeylessFlag,
    Locales,
    Parallel,
    Sims,
    SupersedeFlag,
    VideoFlag,
    split_pairs,
)
from checkfarm.interrupts import Interrupts
from checkfarm.labs import lab_for
from checkfarm.output import JsonFlag, Output, if_slow, print_json
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.lists import split_list

if TYPE_CHECKING:
    from checkfarm_client.suites import Selection

Many = list[str] | None


def run_command(
    paths: CheckPaths = None,
    sim: Sims = None,
    device: Annotated[
        Many, Option(metavar="NAME", help="An iPhone, by its name, UDID or pool. Repeatable.")
    ] = None,
    testflight: Annotated[
        Many,
        Option(
            "--allow-testflight",
            "--testflight",
            metavar="BUNDLE",
            help="With no shared lab: let --device run your own TestFlight build of this.",
        ),
    ] = None,
    locale: Locales = None,
    tag: Annotated[Many, Option(metavar="NAME", help="Only the checks with this tag.")] = None,
    check: Annotated[Many, Option(metavar="NAME", help="Only this check. Repeatable.")] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only every Nth check, from the Ith.")
    ] = None,
    app: Annotated[
        Path | None, Option(metavar="PATH", help="The build: a .app, or an archive of one.")
    ] = None,
    wda: Annotated[
        str | None, Option(metavar="URL", help="Run on this WebDriverAgent, with no shared lab.")
    ] = None,
    env: Annotated[Many, Option(metavar="NAME=VALUE", help="Override one of the `vars`.")] = None,
    env_file: EnvFile = None,
    keyless: KeylessFlag = False,
    parallel: Parallel = None,
    retries: Annotated[
        int | None,
        Option(metavar="N", min=0, max=3, help="More attempts after a failure. Default: 1."),
    ] = None,
    max_retries: Annotated[
        int | None, Option(metavar="N", min=0, max=100_000, help="Most retries in the whole suite.")
    ] = None,
    repeat: Annotated[
        int, Option(metavar="N", min=1, max=1000, help="Run each check N times, with no retries.")
    ] = 1,
    until_failure: Annotated[
        bool, Option("--until-failure", help="A failure ends its check's repeats.")
    ] = False,
    fail_fast: Annotated[bool, Option("--fail-fast", help="Stop at the first failure.")] = False,
    supersede: SupersedeFlag = False,
    video: VideoFlag = False,
    failed: Annotated[bool, Option("--failed", help="Only what did not pass last time.")] = False,
    replay: Annotated[bool, Option("--replay", help="Replay recordings: the default.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Record again.")] = False,
    no_heal: Annotated[bool, Option("--no-heal", help="Replay, and never heal.")] = False,
    strict: Annotated[bool, Option("--strict", help="A flaky check fails the suite.")] = False,
    auto_quarantine: Annotated[
        bool, Option("--auto-quarantine", help="Quarantine what history calls flaky.")
    ] = False,
    priority: Annotated[int, Option(metavar="N", min=-10, max=10, help="Higher goes first.")] = 0,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit here.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="A file or DIR/ for the report.")
    ] = None,
    no_wait: Annotated[bool, Option("--no-wait", help="Submit to a shared lab and leave.")] = False,
    a11y: A11y = None,
    audit: Annotated[Literal["a11y"] | None, Option(help="The same as --a11y warn.")] = None,
    update_snapshots: Annotated[
        bool, Option("--update-snapshots", help="Write each snapshot as its new baseline.")
    ] = False,
    update_a11y_baseline: Annotated[
        bool, Option("--update-a11y-baseline", help="Accept all that the audit finds.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run checks: in the lab at CHECKFARM_SERVER, or else in an embedded one.

    --sim, --locale and --tag can each be repeated, or take a comma-separated list.
    """
    from checkfarm.auditing import accept_findings
    from checkfarm.running import run_suite
    from checkfarm_client.suites import Selection
    from checkfarm_core.wire.suites import SuiteOptions

    environment.take_settings(env_file, keyless)
    if keyless and environment.setting("SERVER"):
        raise CheckfarmError(
            "--keyless is for the embedded lab. In a shared lab, a worker's CHECKFARM_MODEL says "
            "whether it has a model."
        )
    if update_a11y_baseline and (no_wait or failed):
        raise CheckfarmError(
            "--update-a11y-baseline needs each check's whole result, so it cannot go with "
            "--no-wait or --failed."
        )
    if until_failure and repeat == 1:
        raise CheckfarmError("--until-failure ends a check's repeats. Add --repeat N.")
    if testflight and (environment.setting("SERVER") or not device):
        raise CheckfarmError(
            "--allow-testflight goes with --device, in the embedded lab. In a shared lab, the "
            "operator passes it to `checkfarm worker`."
        )
    if wda is not None:
        wda = _wda_url(wda, "--sim" if sim else "--device" if device else None, no_wait)
    if no_wait and (junit or html or update_snapshots):
        raise CheckfarmError(
            "--no-wait leaves before there is a report for --junit or --html, or a picture for "
            "--update-snapshots."
        )
    selection = Selection(
        paths=paths or (),
        sims=split_list("--sim", sim or ()),
        devices=_device_names(device or []),
        testflight=testflight or (),
        locales=split_list("--locale", locale or ()),
        tags=split_list("--tag", tag or ()),
        names=check or (),
        shard=None if shard is None else _shard(shard),
        app=app,
        env=split_pairs("--env", env),
        failed=failed,
        options=SuiteOptions(
            retries=int(repeat == 1) if retries is None else retries,
            strict=strict,
            replay=_replay_mode(replay, fresh, no_heal),
            parallel=parallel,
            priority=priority,
            video=video,
            update_snapshots=update_snapshots,
            a11y=a11y or ("warn" if update_a11y_baseline or audit else None),
            repeat=repeat,
            until_failure=until_failure,
            fail_fast=fail_fast,
            max_retries=max_retries,
            supersede=supersede,
            auto_quarantine=auto_quarantine,
        ),
    )
    if no_wait:
        _submit_only(selection, as_json)
        return
    for file in filter(None, (junit, html)):
        _require_writable(file)

    output = Output(as_json)
    with Interrupts() as interrupts, lab_for(selection, wda) as (lab, prepared):
        ran = run_suite(lab, prepared, output, interrupts)
        with interrupts.held():
            if update_a11y_baseline:
                accept_findings(prepared.root, ran.reports, output)
            if junit:
                junit.write_bytes(ran.reports.junit.read_bytes())
            if html:
                html.write_bytes(ran.reports.html.read_bytes())
    output.line(f"Results: {ran.reports.results}")
    output.line(f"JUnit:   {junit or ran.reports.junit}")
    output.line(f"Report:  {html or ran.reports.html}")
    if as_json:
        print_json(json.loads(ran.reports.results.read_bytes()))
    raise typer.Exit(interrupts.exit_code or ran.exit_code)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,5})/([0-9]{1,5})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise CheckfarmError("--shard takes I/N, with I from 1 to N, like 2/4.")
    return int(found[1]), int(found[2])


def _device_names(given: list[str]) -> list[str]:
    """Not split at commas, which a phone's name may have."""
    names = list(dict.fromkeys(name.strip() for name in given))
    if len(names) > 100 or not all(0 < len(name) <= 200 for name in names):
        raise CheckfarmError(
            "--device takes a name of 1 to 200 characters, up to 100 times. "
            "`checkfarm devices` lists the names."
        )
    return names


def _wda_url(url: str, other: str | None, no_wait: bool) -> str:
    if environment.setting("SERVER") or no_wait:
        raise CheckfarmError(
            "--wda is for the embedded lab only. Unset CHECKFARM_SERVER and leave out --no-wait, "
            "or offer the device to the lab with `checkfarm worker --wda URL`."
        )
    if other:
        raise CheckfarmError(f"--wda is the only device, so {other} cannot go with it.")
    return environment.http_url(url, "--wda")


def _replay_mode(replay: bool, fresh: bool, no_heal: bool) -> Literal["replay", "fresh", "no_heal"]:
    if fresh and (replay or no_heal):
        raise CheckfarmError("--fresh replays nothing, so it cannot go with --replay or --no-heal.")
    return "fresh" if fresh else "no_heal" if no_heal else "replay"


def _require_writable(file: Path) -> None:
    """Found out now, not after the suite."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise CheckfarmError(f"{file} cannot be written. Name a file in a folder of yours.")


def _submit_only(selection: "Selection", as_json: bool) -> None:
    from checkfarm.running import announce
    from checkfarm_client.suites import prepare

    with (
        environment.shared_lab("--no-wait") as lab,
        if_slow("Packing and sending the build…"),
        prepare(selection, os.environ) as prepared,
    ):
        prepared.upload_builds(lab)
        suite = lab.submit(prepared.request)
    announce(suite, Output(as_json))
    if as_json:
        print_json(suite.model_dump(mode="json"))
