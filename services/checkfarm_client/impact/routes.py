"""The literal steps that reach a screen: a recorded way, and then the links in the sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from checkfarm_client.impact.outlines import HOLE, Key
from checkfarm_client.impact.screens import AppMap, Door
from checkfarm_client.impact.visits import Recogniser, Visit
from checkfarm_core.checks.loading import CheckFile


@dataclass(frozen=True)
class Route:
    steps: tuple[str, ...]
    # The check whose launch the steps follow.
    start: CheckFile


def find_routes(app: AppMap, recogniser: Recogniser, visits: Sequence[Visit]) -> dict[Key, Route]:
    """The shortest that is known for each screen."""
    routes: dict[Key, Route] = {}

    def offer(screen: Key, route: Route) -> bool:
        if is_better := screen not in routes or len(route.steps) < len(routes[screen].steps):
            routes[screen] = route
        return is_better

    for visit in visits:
        for screen, route in _recorded(recogniser, visit):
            offer(screen, route)
    doors = [(key, door) for key, doors in app.doors.items() for door in doors if door.label]
    while sum(offer(key, route) for key, door in doors for route in _through(app, door, routes)):
        pass
    return routes


def _recorded(recogniser: Recogniser, visit: Visit) -> Iterator[tuple[Key, Route]]:
    check = visit.loaded.check
    forms = {step.key: step.forms[-1] for each in visit.recordings for step in each.steps}
    taken: tuple[str, ...] = ()
    for key, step in zip(check.step_keys(), check.before + check.steps, strict=False):
        if (form := forms.get(key)) is None:
            return
        for action in form.actions[:1]:
            screens = recogniser.sighting(action.screen).screens
            yield from ((screen, Route(taken, visit.loaded)) for screen in screens)
        # A draft has no variables and no model.
        if not isinstance(step, str) or "${" in step or form.model:
            return
        taken += (step,)
        for screen in recogniser.sighting(form.after).screens if form.after else ():
            yield screen, Route(taken, visit.loaded)


def _through(app: AppMap, door: Door, routes: dict[Key, Route]) -> list[Route]:
    label = app.texts.of(door.label)[0]
    if HOLE in label or '"' in label:
        return []
    behind = [routes[screen] for screen in app.behind(door).screens if screen in routes]
    return [Route((*route.steps, f'Tap "{label}"'), route.start) for route in behind]
