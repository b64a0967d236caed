"""`xcodebuild` on Pantry's Xcode project: listing it, its settings, and building it."""

import json
import re
from pathlib import Path

from checkfarm_virtual.bundle import write_app
from checkfarm_virtual.pantry.sources import read_catalogs, read_sources
from checkfarm_virtual.pantry.swift import CompileErrors
from checkfarm_virtual.store import read_plist
from checkfarm_virtual.tools.run import Exit, Run

_TARGET = "Pantry"
_SDKS = {"generic/platform=iOS": "iphoneos", "generic/platform=iOS Simulator": "iphonesimulator"}


def error(status: int, problem: str) -> Exit:
    return Exit(status, f"xcodebuild: error: {problem}")


def no_destination(text: str) -> Exit:
    head = "Unable to find a device matching the provided destination specifier:"
    return error(70, f"{head}\n\t\t{{ {text.replace('=', ':')} }}")


class AppProject:
    """A workspace stands for the projects that lie beside it."""

    def __init__(self, run: Run, given: dict[str, str], settings: dict[str, str]) -> None:
        self._run, self._given, self._overrides = run, given, settings
        self._kind = "workspace" if "-workspace" in given else "project"
        if (name := given.get(f"-{self._kind}")) is None:
            raise error(66, f"The directory {run.path('.')} does not contain an Xcode project.")
        self._path = run.path(name)
        if not self._path.is_dir():
            raise error(66, f"'{name}' does not exist.")
        self._projects = [self._path]
        if self._kind == "workspace":
            self._projects = sorted(self._path.parent.glob("*.xcodeproj"))
        self._schemes = {
            scheme.stem: project
            for project in self._projects
            for scheme in sorted(project.glob("xcshareddata/xcschemes/*.xcscheme"))
        }

    def list_schemes(self) -> None:
        listed: dict[str, object] = {"name": self._path.stem, "schemes": list(self._schemes)}
        if self._kind == "project":
            listed |= {"configurations": ["Debug", "Release"], "targets": [_TARGET]}
        self._print({self._kind: listed})

    def show_settings(self) -> None:
        self._print([{"action": "build", "buildSettings": self._settings(), "target": _TARGET}])

    def _print(self, document: object) -> None:
        self._run.say(json.dumps(document, indent=2, sort_keys=True, separators=(",", " : ")))

    def _settings(self) -> dict[str, str]:
        if (project := self._schemes.get(scheme := self._given.get("-scheme", ""))) is None:
            named = f'The {self._kind} named "{self._path.stem}"'
            raise error(65, f'{named} does not contain a scheme named "{scheme}".')
        destination = self._given.get("-destination", "")
        if destination not in _SDKS or not self._run.mac.xcode.ios_runtime:
            raise no_destination(destination)
        try:
            text = (project / "project.pbxproj").read_text("utf-8", "replace")
        except OSError:
            raise error(74, f"Unable to read project '{project.name}'.") from None
        written = dict(re.findall(r'^\s*([A-Z_]+) = "?(.*?)"?;$', text, re.MULTILINE))
        usual = self._run.mac.home / "Library/Developer/Xcode/DerivedData" / self._path.stem
        derived = self._run.path(self._given.get("-derivedDataPath", str(usual)))
        configuration = self._given.get("-configuration", "Debug")
        products = derived / "Build/Products" / f"{configuration}-{_SDKS[destination]}"
        return {
            **written,
            "BUILT_PRODUCTS_DIR": str(products),
            "CONFIGURATION": configuration,
            "FULL_PRODUCT_NAME": f"{_TARGET}.app",
            "PLATFORM_NAME": _SDKS[destination],
            "PRODUCT_NAME": _TARGET,
            "PRODUCT_TYPE": "com.apple.product-type.application",
            "PROJECT_FILE_PATH": str(project),
            "SRCROOT": str(project.parent),
            "TARGET_BUILD_DIR": str(products),
            "WRAPPER_EXTENSION": "app",
            **self._overrides,
        }

    def build(self) -> None:
        settings = self._settings()
        root, physical = Path(settings["SRCROOT"]), settings["PLATFORM_NAME"] == "iphoneos"
        where = f"(in target '{_TARGET}' from project '{_TARGET}')"
        if physical and not settings.get("DEVELOPMENT_TEAM"):
            self._run.say(unsigned(Path(settings["PROJECT_FILE_PATH"]), _TARGET))
            raise Exit(65, "** BUILD FAILED **")
        if not any((root / _TARGET).rglob("*.swift")):
            raise error(65, f"The virtual Mac builds only Pantry, and {root / _TARGET} is not it.")
        self._run.say(step := f"SwiftCompile normal arm64 {where}")
        try:
            config, tables = read_sources(root / _TARGET), read_catalogs(root / _TARGET)
        except CompileErrors as failure:
            for token, problem in failure.errors:
                self._run.say(f"{token.file}:{token.line}:{token.column}: error: {problem}")
            failed = f"The following build commands failed:\n\t{step}\n(1 failure)"
            raise Exit(65, f"** BUILD FAILED **\n\n\n{failed}") from None
        links = read_plist(root / settings.get("INFOPLIST_FILE", "Info.plist"))
        write_app(
            Path(settings["TARGET_BUILD_DIR"]),
            name=_TARGET,
            bundle_id=settings.get("PRODUCT_BUNDLE_IDENTIFIER", ""),
            program="built-pantry",
            config=config,
            tables=tables,
            schemes=[
                s for url in links.get("CFBundleURLTypes", []) for s in url["CFBundleURLSchemes"]
            ],
            platform="iphone" if physical else "simulator",
            minimum_os=settings.get("IPHONEOS_DEPLOYMENT_TARGET", "17.0"),
        )
        self._run.say("** BUILD SUCCEEDED **")


def unsigned(project: Path, target: str) -> str:
    return (
        f'{project}: error: Signing for "{target}" requires a development team. Select '
        "a development team in the Signing & Capabilities editor. "
        f"(in target '{target}' from project '{project.stem}')"
    )
