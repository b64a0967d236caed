"""Reads the screen, and waits on it."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from checkfarm_core.screens.model import Screen
from checkfarm_worker.engine.device import Device, OutcomeUnknown, ScreenUnreadable
from checkfarm_worker.engine.evidence import Evidence, Shot
from checkfarm_worker.engine.stops import StepStopped
from checkfarm_worker.engine.timing import Timing
from checkfarm_worker.engine.variables import Variables


class Eyes:
    def __init__(
        self,
        device: Device,
        guard: Callable[[], None],
        timing: Timing,
        variables: Variables,
        evidence: Evidence,
    ) -> None:
        self.timing = timing
        self.screen: Screen | None = None  # The latest read, until an action outdates it.
        self.still = False  # It agrees with the read before it.
        self.at_rest = False  # It does, apart from numbers such as a clock's.
        self.deadline: float | None = None
        self.on_read: Callable[[Screen], None] = lambda screen: None
        self.on_dialog: Callable[[Screen], None] = lambda screen: None
        self._device = device
        self._guard = guard
        self._variables = variables
        self._evidence = evidence
        self._read_at = self.changed_at = self.moved_at = float("-inf")
        self._unconfirmed = False
        self._shot: tuple[int, Shot] | None = None

    def acted(self, *, unconfirmed: bool = True) -> None:
        self.screen = self._shot = None
        self.still = self.at_rest = False
        self._unconfirmed = unconfirmed

    def check_time(self) -> None:
        if self.deadline is not None and self.timing.now() > self.deadline:
            raise StepStopped("out_of_time", "The steps took longer than `budget.max_seconds`.")

    def look(self) -> Screen:
        return self.screen or self.read()

    def read(self) -> Screen:
        now, before = self.timing.now, self.screen
        is_idle = self._read_at - self.changed_at > self.timing.glance / 3
        gap = max(self.timing.gap, self.timing.idle_gap * is_idle)
        if before and (rest := self._read_at + gap - now()) > 0:
            self.timing.sleep(rest)
        self._read_at = now()
        screen = self._read_patiently()
        self.still = before is not None and before.fingerprint == screen.fingerprint
        self.at_rest = before is not None and before.layout == screen.layout
        if not self.still:
            self.changed_at = now()
        if screen.busy or screen.blank or not self.at_rest:
            self.moved_at = now()
        self.screen, self._unconfirmed = screen, False
        self._variables.notice(screen)
        self.on_read(screen)
        return screen

    def _read_patiently(self) -> Screen:
        give_up = self.timing.now() + self.timing.patience
        while True:
            self._guard()
            try:
                return self._device.read()
            except ScreenUnreadable as error:
                if self.timing.now() < give_up:
                    self.timing.sleep(self.timing.gap)
                elif self._unconfirmed:
                    raise OutcomeUnknown(
                        f"The screen could not be read after an action, which may have "
                        f"happened. Look at the app before running it again. {error}"
                    ) from error
                else:
                    raise

    def watch(self, seconds: float | None = None) -> Iterator[Screen]:
        """The latest read and then new ones, at least two, until the time is up.

        The time starts again after an action. A system dialog that the caller passes over
        twice is answered. Unless `seconds` is given, a loading or moving screen gets longer.
        """
        timing = self.timing
        limit = timing.patience if seconds is None else seconds
        longest = limit * timing.stretch if seconds is None else limit
        started, reads = timing.now(), 0
        screen = self.look()
        while True:
            self.check_time()
            yield screen
            reads += 1
            if screen is self.screen and screen.system and screen.dialog and self.still:
                self.on_dialog(screen)
            if self.screen is None:
                started, reads = timing.now(), 0
            # By when the read began, so that a stall of ours is not the app's slowness.
            waited = self._read_at - started
            is_alive = self.moved_at > self._read_at - timing.glance
            if reads >= 2 and waited >= (longest if is_alive else limit):
                return
            screen = self.read() if self.screen in (None, screen) else self.look()

    def settle(self, *, dialogs: bool = False) -> Screen:
        """A screen at rest, or the last read. With `dialogs`, that may be a system dialog."""
        for screen in self.watch():
            is_ready = not (screen.blank or screen.busy) and (dialogs or not screen.system)
            if self.at_rest and is_ready:
                break
        return screen

    def shoot(self, screen: Screen) -> Shot:
        """A frame of the latest read. With secrets about, this reads once more."""
        if self._shot and self._shot[0] == screen.fingerprint:
            return self._shot[1]
        picture = after = None
        self._guard()
        # Evidence that cannot be had never decides a verdict.
        with suppress(ScreenUnreadable):
            picture = self._device.frame()
        if self._variables.has_secrets:
            after = self.read()
        shot = self._evidence.keep(screen, picture, after)
        self._shot = screen.fingerprint, shot
        return shot
