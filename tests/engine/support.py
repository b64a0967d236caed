"""Runs the engine on a virtual iPhone, through the production simulator driver."""

from dataclasses import replace
from pathlib import Path

from checkfarm_core.checks.project import load_project
from checkfarm_core.locales.tables import read_tables
from checkfarm_core.locales.translator import Translator
from checkfarm_core.recordings import KnownHeal
from checkfarm_worker.backend import Backend
from checkfarm_worker.drivers.simulator import SimulatorDevice
from checkfarm_worker.drivers.wda import WdaDevice
from checkfarm_worker.engine.device import App
from checkfarm_worker.engine.job import Job
from checkfarm_worker.engine.run import run_check
from checkfarm_worker.engine.timing import Timing
from checkfarm_worker.mac.tools import Tools
from checkfarm_worker.planners.literal import LiteralPlanner

EXAMPLES = Path(__file__).parents[2] / "examples/pantry/.mobster/checks"
SECRETS = {"PANTRY_EMAIL": "shopper@example.test", "PANTRY_PASSWORD": "correct horse 9"}
QUICK = Timing(patience=0.8, glance=0.25, gap=0.02, idle_gap=0.1)
PANTRY = "app: {bundle: dev.checkfarm.pantry, path: build/Pantry.app}\n"
PAST_ONBOARDING = PANTRY + "launch: {args: [-SkipOnboarding, YES]}\n"


def example(name):
    return (EXAMPLES / f"{name}.yaml").read_text()


def load(text, files=None, secrets=SECRETS):
    own = {".mobster/checks/check.yaml": text, ".mobster/env.example": "\n".join(secrets)}
    return load_project(own | (files or {})).checks[0]


def known(result, state):
    """The heals that a run proposed, as the lab would hand them to a later one."""
    return [
        KnownHeal(
            id=f"heal-{heal.step}",
            state=state,
            step_key=heal.step_key,
            fingerprint=heal.fingerprint,
            form=heal.form,
        )
        for heal in result.healed
    ]


def ended(result):
    return result.outcome.verdict, result.outcome.class_


PASSED = ("passed", None)


def tools_of(mac):
    return Tools(str(mac.bin), mac.home)


class _Unwatched(SimulatorDevice):
    """Following the log takes a process for each run. tests/mac does that."""

    monitor = WdaDevice.monitor


class Rig:
    def __init__(self, mac, builds, model="iPhone 17 Pro"):
        self.phone = mac.add_simulator(model)
        self.device = _Unwatched(self.phone.udid, self.phone.wda_url, tools_of(mac))
        self.builds = builds
        self.blobs = {}

    def run(self, text, build="good", *, locale=None, tables=True, env=None, files=None, **job):
        """`env` changes the launch without changing the check, as a backend's data would."""
        secrets = job.pop("secrets", SECRETS)
        loaded = load(text, files, secrets)
        app = self.builds.get(build, build)
        sources = [read_tables(app)] if tables else []
        options = {
            "device": _WithEnv(self.device, env) if env else self.device,
            "literal": LiteralPlanner(),
            "backend": Backend([]),
            "translator": Translator.between("en", locale, *sources),
            "secrets": {name: secrets[name] for name in loaded.secrets},
            "timing": QUICK,
        }
        self.phone.touches.clear()
        self.phone.calls.clear()
        finished = run_check(
            Job(loaded.check, App(loaded.check.app.bundle, app, locale=locale), **options | job)
        )
        self.blobs = finished.blobs
        assert finished.result.outcome.class_ != "internal", self.blobs[
            finished.result.log
        ].decode()
        return finished.result

    def record(self, text, build="good", **options):
        result = self.run(text, build, **options)
        assert ended(result) == PASSED, result.outcome.reason
        return result.recording

    @property
    def taps(self):
        """What each tap really hit, by the phone's own log."""
        return [touch.key for touch in self.phone.touches if touch.kind == "tap"]

    @property
    def typed(self):
        return [touch.text for touch in self.phone.touches if touch.kind == "type"]


class _WithEnv:
    def __init__(self, device, env):
        self._device, self._env = device, env

    def __getattr__(self, name):
        return getattr(self._device, name)

    def launch(self, app):
        self._device.launch(replace(app, env={**app.env, **self._env}))
