"""Puts a simulator in a check's conditions, and back as it was created."""

from collections.abc import Callable
from contextlib import ExitStack

from checkfarm_core.checks.conditions import Conditions, StatusBar
from checkfarm_worker.drivers.containers import write_seed
from checkfarm_worker.drivers.simctl import Simctl
from checkfarm_worker.engine.device import DeviceError, Scene
from checkfarm_worker.mac.tools import Argument

_ENROLMENT = "com.apple.BiometricKit.enrollmentChanged"


class Staging:
    def __init__(self, simctl: Simctl, undo: ExitStack, spoil: Callable[[str], None]) -> None:
        """`spoil` hears why the simulator cannot be put back."""
        self._simctl = simctl
        self._undo = undo
        self._spoil = spoil

    def set(self, bundle: str, scene: Scene) -> None:
        conditions, seed = scene.conditions, scene.seed
        if conditions.network:
            raise DeviceError(
                "`conditions.network` cannot be set: a simulator shares the Mac's network. "
                "Have the app fake it from a launch argument.",
                "environment",
            )
        self._set_looks(conditions)
        self._set_place(conditions)
        for service, action in conditions.permissions.items():
            self._later("privacy", "reset", service, bundle)
            self._now("privacy", action, service, bundle)
        if conditions.biometric == "enrolled":
            self._later("spawn", "notifyutil", "-p", _ENROLMENT)
            self._later("spawn", "notifyutil", "-s", _ENROLMENT, "0")
            self._now("spawn", "notifyutil", "-s", _ENROLMENT, "1")
            self._now("spawn", "notifyutil", "-p", _ENROLMENT)
        if conditions.media:
            self._spoil("Nothing removes media from its library.")
            self._now("addmedia", *(scene.assets / path for path in conditions.media))
        if seed.keychain:
            self._simctl.reset_keychain()
        if seed.files or scene.business:
            write_seed(self._simctl, bundle, scene)
        if seed.pasteboard:
            self._undo.callback(self._put_back, self._simctl.set_pasteboard, "")
            self._simctl.set_pasteboard(seed.pasteboard)

    def _set_looks(self, conditions: Conditions) -> None:
        for option, value, as_created in (
            ("appearance", conditions.only("appearance"), "light"),
            ("content_size", conditions.only("content_size"), "large"),
            ("increase_contrast", conditions.increase_contrast, "disabled"),
        ):
            if value and value != as_created:
                self._later("ui", option, as_created)
                self._now("ui", option, value)
                # It exits 0 on a runtime that lacks the option.
                if (found := self._simctl.run("ui", option, class_="environment")) != value:
                    message = f"`conditions.{option}` was set to {value}, and reads {found}."
                    raise DeviceError(message, "environment")
        if flags := _status_bar_flags(conditions.status_bar or StatusBar()):
            self._later("status_bar", "clear")
            self._now("status_bar", "override", *flags)

    def _set_place(self, conditions: Conditions) -> None:
        if conditions.location or conditions.route:
            self._later("location", "clear")
        if conditions.location:
            self._now("location", "set", str(conditions.location))
        if route := conditions.route:
            self._now("location", "start", f"--speed={route.speed:g}", *map(str, route.waypoints))

    def _now(self, verb: str, *arguments: Argument) -> None:
        self._simctl.run(verb, *arguments, class_="environment")

    def _later(self, verb: str, *arguments: str) -> None:
        """Comes before its `_now`, since a command that failed may still have taken effect."""
        self._undo.callback(self._put_back, self._simctl.run, verb, *arguments)

    def _put_back(self, how: Callable[..., object], *arguments: str) -> None:
        try:
            how(*arguments)
        except DeviceError as error:
            self._spoil(str(error))


def _status_bar_flags(bar: StatusBar) -> list[str]:
    flags = []
    for key, value in bar.as_written().items():
        first, _, second = key.partition("_")
        flags += [f"--{first}{second.title()}", str(value)]
    return flags
