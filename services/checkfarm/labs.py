"""The lab that runs a suite: the shared one, or an embedded one with the devices that it needs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from checkfarm import environment
from checkfarm.output import if_slow

if TYPE_CHECKING:
    from checkfarm_client import Lab
    from checkfarm_client.suites import PreparedSuite, Selection
    from checkfarm_worker.mac.host import MacOptions
    from checkfarm_worker.mac.tools import Tools

_MOST_BROWSERS = 16


@contextmanager
def lab_for(selection: "Selection", wda: str | None) -> Iterator[tuple["Lab", "PreparedSuite"]]:
    from checkfarm_client.suites import prepare

    selection = replace(selection, preinstalled=bool(wda))
    with ExitStack() as stack:
        with if_slow("Packing the build…"):
            prepared = stack.enter_context(prepare(selection, os.environ))
        if environment.setting("SERVER"):
            yield stack.enter_context(environment.shared_lab("This")), prepared
        else:
            yield _embedded(stack, selection, prepared, wda)


def _embedded(
    stack: ExitStack, selection: "Selection", prepared: "PreparedSuite", wda: str | None
) -> tuple["Lab", "PreparedSuite"]:
    from checkfarm.embedded import embedded_lab, models_for
    from checkfarm.slots import browser_hosts, browser_slots, virtual_slots, wda_slot
    from checkfarm_worker.mac.host import Mac
    from checkfarm_worker.mac.tools import Tools

    home, project = environment.home(), environment.embedded_project(prepared.root)
    on_the_web = [bool(loaded.check.app.url) for loaded in prepared.checks]
    slots, mac = [], None
    if any(on_the_web):
        count = min(selection.options.parallel or 1, _MOST_BROWSERS)
        slots += stack.enter_context(browser_slots(count, browser_hosts(with_own=True)))
    if wda:
        slots.append(slot := stack.enter_context(wda_slot(wda, home)))
        sims = [f"{slot.info.model}@{slot.info.runtime}"]
        prepared = replace(prepared, request=prepared.request.model_copy(update={"sims": sims}))
    elif not all(on_the_web):
        if _is_for_this_mac(prepared, tools := Tools()):
            mac = stack.enter_context(Mac(tools, home, _mac_options(selection)))
        else:
            slots += stack.enter_context(virtual_slots(models_for(prepared)))
    return stack.enter_context(embedded_lab(home, project, slots, mac)), prepared


def _is_for_this_mac(suite: "PreparedSuite", tools: "Tools") -> bool:
    """A real Mac cannot run a virtual app."""
    is_virtual = any(build.facts.virtual for build in suite.builds)
    return tools.find("xcrun") is not None and (tools.virtual or not is_virtual)


def _mac_options(selection: "Selection") -> "MacOptions":
    """Whoever names a phone at the Mac that it is plugged into has allowed it."""
    from checkfarm.mac_settings import mac_options
    from checkfarm_worker.mac.host import room_for_simulators

    count = min(selection.options.parallel or 1, room_for_simulators())
    needs_none = selection.devices and not selection.sims
    return mac_options(0 if needs_none else count, selection.devices, (), selection.testflight)
