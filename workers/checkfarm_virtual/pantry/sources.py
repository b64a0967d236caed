"""What Pantry's Swift sources decide: its labels, its ids, and which behaviours it has."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from checkfarm_virtual.pantry.paywall import PLANS
from checkfarm_virtual.pantry.settings import PAGES
from checkfarm_virtual.pantry.swift import CompileErrors, Module, Token
from checkfarm_virtual.pantry.texts import seeded_items

# Each of the program's texts, and the member that holds its literal and its id.
_MEMBERS = {
    **{
        f"onboarding.{number}.{part}": f"{member}.{page}"
        for number, page in enumerate(("welcome", "notes", "reminders"), 1)
        for part, member in (("title", "title"), ("body", "message"))
    },
    "onboarding.step": "stepCounter",
    "onboarding.continue": "continueButton",
    "onboarding.enable": "enableButton",
    "onboarding.skip": "skipButton",
    **{f"tab.{name}": f"{name}Tab" for name in ("list", "account", "settings")},
    "list.title": "listTitle",
    "list.add": "addButton",
    "list.edit": "editButton",
    "list.delete": "deleteButton",
    "list.quantity": "quantityLine",
    "list.saved": "savedBanner",
    **{f"item.{key}": f"title.{key.replace('_oil', 'Oil')}" for key in seeded_items()},
    "editor.new": "addTitle",
    "editor.name": "nameField",
    "editor.add": "saveNewButton",
    "editor.needs_name": "nameProblem",
    "editor.title": "editTitle",
    "editor.heading": "itemHeading",
    "editor.quantity": "quantityField",
    "editor.size": "sizePicker",
    **{f"editor.{size}": f"title.{size}" for size in ("small", "medium", "large")},
    "editor.save": "saveEditButton",
    "editor.needs_number": "numberProblem",
    "account.title": "accountTitle",
    "account.email": "emailField",
    "account.password": "passwordField",
    "account.sign_in": "signInButton",
    "account.sign_out": "signOutButton",
    "account.loading": "loadingNote",
    "account.signed_in": "greeting",
    "account.wrong": "refusal",
    "settings.title": "settingsTitle",
    "settings.daily_reminder": "reminderToggle",
    "settings.sort_by_name": "sortToggle",
    "settings.upgrade": "upgradeRow",
    **{f"settings.{page}": f"title.{page}" for page in PAGES},
    "settings.about": "aboutRow",
    "settings.empty": "emptyNote",
    "about.title": "aboutTitle",
    "about.version": "versionLine",
    "paywall.title": "paywallHeading",
    **{f"paywall.{plan}": f"title.{plan}" for plan in PLANS},
    **{f"paywall.{plan}.price": f"price.{plan}" for plan in PLANS},
    "paywall.subscribe": "subscribeButton",
    "paywall.restore": "restoreButton",
    "paywall.nothing": "nothingToRestore",
    "paywall.close": "closeButton",
    "paywall.welcome": "welcomeHeading",
    "common.failure": "failureNote",
    "common.ok": "okButton",
    "common.error": "problemTitle",
}

# The app has a behaviour while each of its lines is somewhere in the sources.
BEHAVIOURS = {
    "skip_onboarding": ['UserDefaults.standard.bool(forKey: "SkipOnboarding")'],
    "turn_page": ["pageIndex += 1"],
    "ask_for_notifications": ["center.requestAuthorization(options:"],
    "finish_onboarding": ["state.finishOnboarding()", "showsOnboarding = false"],
    "remember_onboarding": ['defaults.set(true, forKey: "onboarded")'],
    "follow_links": [".onOpenURL(perform: state.open)"],
    "link_to_paywall": ['url.host == "paywall"', "showsPaywall = true"],
    "open_editor": ["action: onEdit", "editing = item"],
    "store_size": ["edited.size = size"],
    "store_edit": ["store.update(edited)", "items[index] = item"],
    "add_item": ["store.add(named: trimmed)", "items.insert(item, at: 0)"],
    "delete_item": ["store.remove(item)", "items.removeAll { $0.id == item.id }"],
    "confirm_saving": ["lastSaved = item.name"],
    "persist_items": ['defaults.set(data, forKey: "items")'],
    "sort_items": [r"items.sorted(using: SortDescriptor(\.name))"],
    "submit_sign_in": ["session.signIn(email: email, password: password)"],
    "check_email": ['guard email.contains("@") else'],
    "keep_account": ["Keychain.account = email"],
    "sign_out": ["action: session.signOut", "Keychain.account = nil"],
    "save_daily_reminder": ['defaults.set(dailyReminder, forKey: "daily_reminder")'],
    "load_daily_reminder": ['UserDefaults.standard.bool(forKey: "daily_reminder")'],
    "save_sort_by_name": ['defaults.set(sortByName, forKey: "sort_by_name")'],
    "load_sort_by_name": ['UserDefaults.standard.bool(forKey: "sort_by_name")'],
    "upgrade": ["state.showsPaywall = true"],
    "show_price": [".accessibilityValue(plan.price)"],
    "keep_plan": ["subscription.buy(chosen)", 'defaults.set(plan.rawValue, forKey: "plan")'],
    "primary_action": ["Button(action: action)"],
    "primary_title": ["Text(title)"],
    "field_caption": ["Text(caption)"],
    "field_typing": ["text: $text"],
}

_TYPES = """
    AppState AppTab RootView OnboardingView ShoppingListView EditItemView AddItemView AccountView
    SettingsView SettingsPageView AboutView PaywallView ProWelcomeView PrimaryButton CaptionedField
    ItemRow PlanCard ProblemAlert OnboardingPage Plan Subscription Preferences Session Keychain
    Item ItemSize ItemStore Grocery SettingsPage
"""
_NUMERIC = ("onboarding.step", "list.quantity")
_INTERPOLATION = re.compile(r"\\\((?:[^()]|\([^()]*\))*\)")


def read_sources(folder: Path) -> dict[str, Any]:
    """The `config` of the app that `folder` builds. Raises `CompileErrors`."""
    module = Module(sorted(folder.rglob("*.swift")))
    module.require([*_TYPES.split(), *(path.partition(".")[0] for path in _MEMBERS.values())])
    bodies = {
        name: body for name, path in _MEMBERS.items() if (body := module.member(path)) is not None
    }
    ids = {name: _id(body) for name, body in bodies.items()}
    plan_id = _id(module.member("planButton") or [])
    ids |= {f"paywall.{plan}": _INTERPOLATION.sub(plan, plan_id) for plan in PLANS}
    offered = module.find("offered: [Plan] = [CASES]")
    password = module.find("guard password.count >= N else")
    return {
        "build": "sources",
        "labels": {
            name: _INTERPOLATION.sub("%lld" if name in _NUMERIC else "%@", _label(body))
            for name, body in bodies.items()
        },
        "ids": {name: text for name, text in ids.items() if text},
        "primary": [name for name, body in bodies.items() if "PrimaryButton" in body],
        "lacks": [name for name, lines in BEHAVIOURS.items() if not all(map(module.find, lines))],
        "plans": [p for p in re.findall(r"\w+", offered[1] if offered else "") if p in PLANS],
        "shortest_password": int(password[1]) if password else 0,
        "quantity_offset": _quantity_offset(module),
    }


def _quantity_offset(module: Module) -> int | None:
    """None when the typed quantity is not stored."""
    for sign in "+-":
        if found := module.find(f"edited.quantity = number {sign} N"):
            return int(sign + found[1])
    return 0 if module.find("edited.quantity = number") else None


def _literals(body: Sequence[str]) -> list[tuple[str, str]]:
    """Each with the name of its call or its argument."""
    return [
        (body[index - 2], re.sub(r'\\(["\\])', r"\1", word[1:-1]))
        for index, word in enumerate(body)
        if word.startswith('"')
    ]


def _label(body: Sequence[str]) -> str:
    others = ("accessibilityIdentifier", "systemImage", "systemName")
    literals = [pair for pair in _literals(body) if pair[0] not in others]
    return dict(literals).get("accessibilityLabel", literals[0][1] if literals else "")


def _id(body: Sequence[str]) -> str:
    return dict(_literals(body)).get("accessibilityIdentifier", "")


def read_catalogs(folder: Path) -> dict[str, dict[str, str]]:
    """The string tables, by language. As in a real build, a key with no text has no entry."""
    tables: dict[str, dict[str, str]] = {"en": {}}
    for file in sorted(folder.rglob("Localizable.xcstrings")):
        try:
            for key, entry in json.loads(file.read_bytes())["strings"].items():
                for language, text in entry.get("localizations", {}).items():
                    if "stringUnit" in text:
                        tables.setdefault(language, {})[key] = str(text["stringUnit"]["value"])
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = "The data couldn’t be read because it isn’t in the correct format."
            raise CompileErrors([(Token("", file, 1, 1), problem)]) from None
    return tables
