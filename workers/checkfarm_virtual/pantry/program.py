"""Pantry's frame: onboarding, the tabs, and links."""

from dataclasses import replace
from functools import partial

from checkfarm_virtual.kit import (
    App,
    Button,
    Picture,
    Program,
    Screen,
    Spacer,
    Tab,
    Text,
    Widget,
    launch_option,
)
from checkfarm_virtual.pantry.account import Account
from checkfarm_virtual.pantry.paywall import Paywall
from checkfarm_virtual.pantry.settings import Settings
from checkfarm_virtual.pantry.shopping import Shopping
from checkfarm_virtual.pantry.texts import does, label

_TABS = {"list": "list", "account": "person", "settings": "sliders"}
_ONBOARDING = ("basket", "list", "bell")


class Pantry(Program):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        skip = (launch_option(app.arguments, "SkipOnboarding") or "").upper() in (
            "YES",
            "TRUE",
            "1",
        )
        skip = skip and does(app, "skip_onboarding")
        self._step = None if skip or app.defaults.get("onboarded") else 1
        self._tab = "list"
        self._paywall: Paywall | None = None
        self._shopping = Shopping(app)
        self._account = Account(app)
        self._settings = Settings(app, self._show_paywall)

    def screen(self) -> Screen:
        accent = "#7a4ddb" if self.app.config["build"] == "redesigned" else "#1d8a52"
        if self._paywall:
            screen = self._paywall.screen()
        elif self._step:
            screen = self._onboarding(self._step)
        else:
            screen = self._tabbed()
        return replace(screen, accent=accent)

    def open_url(self, url: str) -> None:
        """A link goes past onboarding, without finishing it."""
        place = url.partition("://")[2].partition("?")[0].strip("/")
        if not does(self.app, "follow_links"):
            return
        if place == "paywall" and does(self.app, "link_to_paywall"):
            self._show_paywall()
        elif place in _TABS:
            self._step = self._paywall = None
            self._select(place)

    def _tabbed(self) -> Screen:
        if self._tab == "list":
            screen = self._shopping.screen()
            if screen.back:
                return screen  # the editors hide the tab bar
        else:
            screen = (self._account if self._tab == "account" else self._settings).screen()
        screen.tabs = [
            Tab(
                f"tab:{name}",
                label(self.app, f"tab.{name}"),
                glyph,
                name == self._tab,
                partial(self._select, name),
            )
            for name, glyph in _TABS.items()
        ]
        return screen

    def _select(self, tab: str) -> None:
        self._tab = tab
        self._shopping.show_list()
        self._settings.show(None)

    def _show_paywall(self) -> None:
        self._shopping.show_list()
        self._paywall = Paywall(self.app, self._close_paywall)

    def _close_paywall(self) -> None:
        self._paywall = None

    def _onboarding(self, step: int) -> Screen:
        text = partial(label, self.app)
        body: list[Widget] = [
            Spacer(110),
            Picture(_ONBOARDING[step - 1]),
            Spacer(12),
            Text(text(f"onboarding.{step}.title"), "title", align="center"),
            Text(text(f"onboarding.{step}.body"), "note", align="center"),
            Text(text("onboarding.step", step, len(_ONBOARDING)), "caption", align="center"),
        ]
        if step < len(_ONBOARDING):
            go_on = partial(setattr, self, "_step", step + does(self.app, "turn_page"))
            footer = [Button("onboarding:continue", text("onboarding.continue"), go_on)]
        else:
            footer = [
                Button("onboarding:enable", text("onboarding.enable"), self._ask),
                Button("onboarding:skip", text("onboarding.skip"), self._finish, style="plain"),
            ]
        return Screen(f"onboarding:{step}", body, footer=footer)

    def _ask(self) -> None:
        if does(self.app, "ask_for_notifications"):
            self.app.ask_for_notifications(lambda allowed: self._finish())
        else:
            self._finish()

    def _finish(self) -> None:
        if does(self.app, "finish_onboarding"):
            self._step = None
        if does(self.app, "remember_onboarding"):
            self.app.defaults.set("onboarded", True)
