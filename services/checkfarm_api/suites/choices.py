"""Chooses the sort of device that a check will run on, from those that are online."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from checkfarm_api.dispatch.state import Slot
from checkfarm_api.suites.targets import require_able
from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.devices import DeviceInfo, NamedDevice, Simulator, runtime_version
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.text import fold
from checkfarm_core.wire.suites import Build, SuiteOptions

_MOST_LISTED = 12


class Choices:
    def __init__(self, online: Sequence[Slot], project: str, options: SuiteOptions) -> None:
        self.notes: dict[str, None] = {}
        self._as_installed = options.as_installed
        self._slots = [
            slot
            for slot in online
            if slot.project in ("", project)
            and not (options.simulators_only and slot.sort.kind == "iphone")
        ]
        self._sorts: dict[tuple[str, ...], dict[DeviceInfo, bool]] = {}
        self._accepted: dict[tuple[Simulator, tuple[str, ...]], list[DeviceInfo]] = {}
        self._named: dict[tuple[tuple[str, ...], tuple[str, ...]], list[NamedDevice]] = {}

    def simulator(
        self, wanted: Simulator, loaded: CheckFile, build: Build | None, is_default: bool = False
    ) -> NamedDevice:
        """The newest runtime that is accepted, among the devices that can run this build."""
        in_service, app = self._simulators(loaded), loaded.check.app
        virtual = build is not None and build.virtual
        if is_default:
            wanted = self._default(wanted, [d for d in in_service if _runs(d, virtual)])
        if (key := (wanted, loaded.check.needs)) not in self._accepted:
            self._accepted[key] = list(filter(wanted.accepts, in_service))
        named = self._accepted[key]
        if build is None and app.path:
            # A bare WebDriverAgent runs whichever app is installed already.
            if not app.bundle or all(device.managed for device in named):
                raise _needs_its_build(loaded)
            named = [device for device in named if not device.managed]
        if not (able := [device for device in named if _runs(device, virtual)]):
            raise _not_on_offer(wanted, loaded, build, in_service, bool(named))
        best = max(
            able,
            key=lambda d: (in_service[d], d.managed, runtime_version(d.runtime), d.kind, d.virtual),
        )
        require_able(best, loaded, build)
        return NamedDevice.model_validate(best, from_attributes=True)

    def browser(self, loaded: CheckFile) -> NamedDevice:
        """The newest that is in service."""
        browsers = [slot for slot in self._slots if slot.sort.kind == "browser"]
        if not (slots := _labelled(browsers, loaded, "with a browser")):
            raise CheckfarmError(
                f"{loaded.file} is for a web app, and no worker offers a browser. "
                "Start `checkfarm worker --browser 1 --allow-host HOST`."
            )
        best = max(slots, key=lambda slot: (slot.usable, runtime_version(slot.sort.runtime)))
        return NamedDevice.model_validate(best.sort, from_attributes=True)

    def same_again(self, device: DeviceInfo, loaded: CheckFile, build: Build | None) -> NamedDevice:
        """Not a later patch of that runtime, while the very one is on offer."""
        if loaded.check.app.url:
            return self.browser(loaded)
        virtual = build is not None and build.virtual
        if device.managed and device.sort in self._simulators(loaded) and _runs(device, virtual):
            if build is None and loaded.check.app.path:
                raise _needs_its_build(loaded)
            require_able(device, loaded, build)
            return NamedDevice.model_validate(device, from_attributes=True)
        return self.simulator(Simulator(model=device.model, runtime=device.runtime), loaded, build)

    def phones(
        self, names: Sequence[str], loaded: CheckFile, build: Build | None
    ) -> list[NamedDevice]:
        """One for each name, or for a pool one for each model and iOS that it has."""
        if (key := (tuple(names), loaded.check.needs)) not in self._named:
            found: dict[frozenset[int], NamedDevice] = {}
            for name in names:
                for ids, device in self._called(name, loaded):
                    found.setdefault(ids, device)
            self._named[key] = list(found.values())
        for device in self._named[key]:
            app = loaded.check.app
            installs = device.managed and not self._as_installed
            if build is None and app.path and (installs or not app.bundle):
                raise _needs_its_build(loaded)
            if build and not _runs(device, build.virtual):
                raise CheckfarmError(f"{device.name} cannot run {loaded.file}: {_mismatch(build)}.")
            require_able(device, loaded, build)
        return self._named[key]

    def _called(self, name: str, loaded: CheckFile) -> list[tuple[frozenset[int], NamedDevice]]:
        fixed = [slot for slot in self._slots if slot.pool is None]
        if not (slots := [slot for slot in fixed if fold(name) in slot.names]):
            known = sorted({each for slot in fixed for each in slot.names})
            close = get_close_matches(fold(name), known, 1)
            hint = f'Did you mean "{close[0]}"? ' if close else ""
            raise CheckfarmError(
                f'No worker offers a device called "{name}". {hint}'
                "Check that it is plugged in and allowed by its worker: `checkfarm devices`."
            )
        slots = _labelled(slots, loaded, f'of "{name}"')
        for slot in slots:
            if not slot.usable:
                why = slot.problem or "An operator has drained it."
                self.notes[f'"{name}" ({slot.sort.model}) takes no task now. {why}'] = None
        by_sort = defaultdict(list)
        for slot in [slot for slot in slots if slot.usable] or slots:
            if slot.problem and not runtime_version(slot.sort.runtime):
                raise CheckfarmError(f'"{name}" cannot be used. {slot.problem}')
            by_sort[slot.sort].append(slot.id)
        return [
            (frozenset(ids), NamedDevice(**sort.model_dump(), called=name))
            for sort, ids in by_sort.items()
        ]

    def _simulators(self, loaded: CheckFile) -> dict[DeviceInfo, bool]:
        """Each with whether some device that offers it is not drained."""
        if (needs := loaded.check.needs) not in self._sorts:
            slots = _labelled(self._slots, loaded, "that is online")
            offers = {(s.pool if s.pool is not None else (s.sort,), s.drained) for s in slots}
            self._sorts[needs] = {
                sort: not drained
                for sorts, drained in sorted(offers, key=lambda offer: not offer[1])
                for sort in sorts
                if sort.kind == "simulator" or not sort.managed
            }
        return self._sorts[needs]

    def _default(self, default: Simulator, able: Collection[DeviceInfo]) -> Simulator:
        if any(device.model == default.model for device in able):
            return default
        models = {
            device.model
            for device in able
            if device.managed
            and device.model.startswith("iPhone")
            and Simulator(model=device.model, runtime=default.runtime).accepts(device)
        }
        if not models:
            return default
        newest = max(models, key=_newness)
        self.notes[
            f"No worker offers the default simulator, {default.model}, "
            f"so checks that name none run on {newest}."
        ] = None
        return Simulator(model=newest, runtime=default.runtime)


def _labelled(slots: Sequence[Slot], loaded: CheckFile, which: str) -> list[Slot]:
    needs = set(loaded.check.needs)
    if (able := [slot for slot in slots if needs <= slot.labels]) or not slots:
        return able
    labels = sorted({label for slot in slots for label in slot.labels})
    raise CheckfarmError(
        f"{loaded.file} needs the labels {', '.join(sorted(needs))}, and no worker {which} has "
        f"them all. {f'Labels on offer: {_listed(labels)}.' if labels else 'None has a label.'} "
        "Give a worker those labels, or correct `needs`."
    )


def _runs(device: DeviceInfo, virtual_build: bool) -> bool:
    return not device.managed or device.virtual == virtual_build


def _newness(model: str) -> tuple[int, bool, int, str]:
    """By number, and then the plain Pro, as the default is."""
    number = re.match(r"iPhone (\d{1,4})", model)
    return int(number[1]) if number else 0, model.endswith(" Pro"), -len(model), model


def _needs_its_build(loaded: CheckFile) -> CheckfarmError:
    return CheckfarmError(
        f"{loaded.file} needs the build at {loaded.check.app.path}, and none was uploaded. "
        "Build the app, and send it with the suite."
    )


def _mismatch(build: Build | None) -> str:
    if build is None:
        return "its app comes with no build"
    if build.virtual:
        return "its app is a virtual app, which only a virtual device runs"
    return "its app is a real app, which no virtual device runs"


def _not_on_offer(
    wanted: Simulator,
    loaded: CheckFile,
    build: Build | None,
    sorts: Collection[DeviceInfo],
    is_there: bool,
) -> CheckfarmError:
    on_offer = f"On offer: {_on_offer(sorts, wanted)}." if sorts else "No simulator is online."
    if is_there:
        return CheckfarmError(
            f'No "{wanted}" on offer can run {loaded.file}: {_mismatch(build)}. {on_offer}'
        )
    labels = f" with the labels {', '.join(loaded.check.needs)}" if loaded.check.needs else ""
    fix = "Choose one of those" if sorts else "Start `checkfarm worker`"
    return CheckfarmError(f'No worker{labels} offers "{wanted}". {on_offer} {fix}.')


def _on_offer(sorts: Iterable[DeviceInfo], wanted: Simulator) -> str:
    """Each model once, with its runtimes. Those most like the wanted one come first."""
    runtimes = defaultdict(set)
    for sort in sorts:
        runtimes[sort.model, sort.virtual].add(sort.runtime)
    words = set(fold(wanted.model).split())

    def likeness(key: tuple[str, bool]) -> tuple[int, bool, tuple[int, bool, int, str]]:
        own = set(fold(key[0]).split())
        return len(words & own), words == own, _newness(key[0])

    entries = [
        f"{model}@{' or '.join(sorted(runtimes[model, virtual], key=runtime_version)[::-1])}"
        + " (virtual)" * virtual
        for model, virtual in sorted(runtimes, key=likeness, reverse=True)
    ]
    return _listed(entries)


def _listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + f", and {more} more" * (more > 0)
