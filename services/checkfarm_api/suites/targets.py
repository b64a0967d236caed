"""Chooses a check's build, and refuses one that does not suit its locale or device."""

from collections.abc import Collection, Mapping

from checkfarm_core.checks.loading import CheckFile
from checkfarm_core.devices import DeviceInfo, runtime_version
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.locales.codes import best_language, is_base
from checkfarm_core.wire.suites import Build, SuiteRequest


def build_for(
    loaded: CheckFile, request: SuiteRequest, builds: Mapping[str, Build]
) -> Build | None:
    app = loaded.check.app
    if app.url:
        return None
    sha = request.build or request.builds.get(app.path or "")
    build = builds[sha] if sha else None
    if build and app.bundle and build.bundle != app.bundle:
        raise CheckfarmError(
            f"{loaded.file} is for {app.bundle}, and its build is {build.bundle}. "
            "Send that app's build, or correct `app.bundle`."
        )
    return build


def require_language(build: Build | None, locale: str | None, catalogs: Collection[str]) -> None:
    """Otherwise the app would show its base language, and pass as if it were translated."""
    if build is None or locale is None or is_base(locale, build.base_language):
        return
    if best_language(locale, [*build.languages, *catalogs]) is None:
        languages = ", ".join(build.languages or [build.base_language])
        raise CheckfarmError(
            f'{build.name} has no language for the locale "{locale}". It has {languages}. '
            "Drop the locale, or name a catalog for it under `translations` in matrix.yaml."
        )


def require_able(device: DeviceInfo, loaded: CheckFile, build: Build | None) -> None:
    """A bare WebDriverAgent installs nothing, so any build will do for it."""
    if build is None or not device.managed:
        return
    subject = f"{loaded.file} cannot run on {device.name}: {build.name}"
    if build.platform == "iphone" and device.kind == "simulator":
        raise CheckfarmError(
            f"{subject} was built for an iPhone. Build it for a simulator "
            "(`xcodebuild -sdk iphonesimulator`), or name an iPhone with --device."
        )
    if build.platform == "simulator" and device.kind == "iphone":
        raise CheckfarmError(
            f"{subject} was built for a simulator. Build and sign it for a device "
            "(`xcodebuild -sdk iphoneos`) and pass it with --app, or leave out --device."
        )
    if _padded(build.minimum_ios or "") > _padded(device.runtime):
        raise CheckfarmError(
            f"{subject} needs iOS {build.minimum_ios} or later. "
            "Choose a newer iOS, or lower the app's deployment target."
        )


def _padded(version: str) -> tuple[int, ...]:
    """So that 26 and 26.0 are equal."""
    return (*runtime_version(version), 0, 0, 0)[:3]
