"""`xcodebuild`: building Pantry and WebDriverAgent, and running the latter."""

import re
from pathlib import Path
from typing import Any

from checkfarm_virtual.phone import VirtualPhone
from checkfarm_virtual.runner import Runner
from checkfarm_virtual.store import read_plist
from checkfarm_virtual.tools.app_project import AppProject, error, no_destination, unsigned
from checkfarm_virtual.tools.macos import COMMAND_LINE_TOOLS, require_first_launch
from checkfarm_virtual.tools.run import Exit, Misuse, Run, options
from checkfarm_virtual.tools.simctl_base import await_boot
from checkfarm_virtual.tools.wda_project import RUNNER, write_products

_VALUED = (
    *("-project", "-scheme", "-derivedDataPath", "-destination", "-destination-timeout"),
    *("-xctestrun", "-configuration", "-sdk", "-resultBundlePath", "-collect-test-diagnostics"),
    *("-parallel-testing-enabled", "-workspace"),
)
_FLAGS = (
    *("-quiet", "-allowProvisioningUpdates", "-allowProvisioningDeviceRegistration"),
    *("-list", "-showBuildSettings", "-json"),
)
_ACTIONS = ("clean", "build", "build-for-testing", "test-without-building")


def runner_failed(cause: str) -> Exit:
    problem = f"{RUNNER}-Runner encountered an error ({cause})"
    return Exit(65, f"Testing failed:\n\t{problem}\n\n** TEST EXECUTE FAILED **")


def xcodebuild(run: Run, arguments: list[str]) -> None:
    xcode = run.mac.xcode
    if xcode.command_line_tools_only:
        raise Exit(
            1,
            "xcode-select: error: tool 'xcodebuild' requires Xcode, but active developer "
            f"directory '{COMMAND_LINE_TOOLS}' is a command line tools instance",
        )
    if arguments == ["-version"]:
        run.say(f"Xcode {xcode.version}", f"Build version {xcode.build}")
        return
    if arguments == ["-checkFirstLaunchStatus"]:
        raise Exit(0 if xcode.first_launch_done else 69)
    require_first_launch(run.mac)
    try:
        given, words = options(arguments, _VALUED, _FLAGS)
    except Misuse as misuse:
        raise error(64, f"invalid option '{misuse}'") from None
    settings = dict(word.split("=", 1) for word in words if "=" in word)
    actions = [word for word in words if "=" not in word] or ["build"]
    for action in actions:
        if action not in _ACTIONS:
            raise error(65, f"Unknown build action '{action}'.")
    if "-list" in given or "-showBuildSettings" in given:
        if "-json" not in given:
            raise error(64, "The virtual Mac answers -list and -showBuildSettings only with -json.")
        project = AppProject(run, given, settings)
        (project.list_schemes if "-list" in given else project.show_settings)()
        return
    run.say("Command line invocation:", f"    xcodebuild {' '.join(arguments)}", "")
    if "build" in actions:
        AppProject(run, given, settings).build()
    if "build-for-testing" in words:
        _build(run, given, settings)
    if "test-without-building" in words:
        _test(run, given)


def _device(run: Run, destination: str) -> VirtualPhone:
    keys = dict(re.findall(r"([^,=]+)=([^,]*)", destination))
    phone = run.mac.phones.get(keys.get("id", ""))
    if phone is None or not (phone.plugged_in if phone.physical else run.mac.can_boot(phone)):
        raise no_destination(destination)
    if keys.get("platform") not in (None, "iOS" if phone.physical else "iOS Simulator"):
        raise no_destination(destination)
    if not phone.paired:
        problem = f"{phone.name} is not available because it is unpaired"
    elif not phone.developer_mode:
        problem = (
            f"Developer Mode disabled To use {phone.name} for development, "
            "enable Developer Mode in Settings → Privacy & Security."
        )
    else:
        return phone
    raise error(
        70,
        "Timed out waiting for all destinations matching the provided destination specifier to "
        f'become available\n\n\tIneligible destinations for the "{RUNNER}" scheme:\n'
        f"\t\t{{ platform:iOS, arch:arm64, id:{phone.udid}, name:{phone.name}, error:{problem} }}",
    )


def _build(run: Run, given: dict[str, str], settings: dict[str, str]) -> None:
    name = given.get("-project", "WebDriverAgent.xcodeproj")
    if not (run.path(name) / "project.pbxproj").is_file():
        raise error(66, f"'{name}' does not exist.")
    if (scheme := given.get("-scheme")) != RUNNER:
        problem = f'The project named "WebDriverAgent" does not contain a scheme named "{scheme}".'
        raise error(65, problem)
    destination = given.get("-destination", "")
    if not run.mac.xcode.ios_runtime:
        raise no_destination(destination)
    generic = {"generic/platform=iOS": True, "generic/platform=iOS Simulator": False}
    physical = (
        generic[destination] if destination in generic else _device(run, destination).physical
    )
    if physical and not settings.get("DEVELOPMENT_TEAM"):
        run.say(unsigned(run.path(name), RUNNER))
        raise Exit(65, "** TEST BUILD FAILED **")
    run.wait(run.mac.costs.wda_build)
    usual = run.mac.home / "Library/Developer/Xcode/DerivedData/WebDriverAgent"
    write_products(
        run.path(given.get("-derivedDataPath", str(usual))),
        "iphoneos" if physical else "iphonesimulator",
        run.mac.xcode.version,
        settings.get("PRODUCT_BUNDLE_IDENTIFIER", f"com.facebook.{RUNNER}"),
    )
    run.say("** TEST BUILD SUCCEEDED **")


def _environment(path: Path, phone: VirtualPhone) -> dict[str, Any]:
    """Of the runner that the .xctestrun file describes, once it is known to fit the device."""
    if not path.is_file():
        raise error(66, f"The xctestrun file '{path}' does not exist.")
    target = read_plist(path).get(RUNNER, {})
    variables = target.get("EnvironmentVariables", {})
    if "TestHostPath" not in target or not all(isinstance(v, str) for v in variables.values()):
        raise error(
            70, f"Failed to load the xctestrun file '{path}': it is not in the correct format."
        )
    host = Path(target["TestHostPath"].replace("__TESTROOT__", str(path.parent)))
    sdk = read_plist(host / "Info.plist").get("DTPlatformName")
    if sdk != ("iphoneos" if phone.physical else "iphonesimulator"):
        problem = "is not built for this platform" if sdk else "couldn’t be opened: no such file"
        raise runner_failed(f"Failed to install or launch the test runner. “{host}” {problem}.")
    return dict(variables)


def _check_automation(phone: VirtualPhone) -> None:
    if phone.physical and phone.locked:
        raise Exit(
            70,
            f'Error Domain=com.apple.dt.deviceprep Code=-3 "Unlock {phone.name} to Continue" '
            f"UserInfo={{NSLocalizedRecoverySuggestion=Xcode cannot launch {RUNNER} on "
            f"{phone.name} because the device is locked.}}",
        )
    if not phone.developer_trusted:
        raise runner_failed(
            "The application could not be launched because the Developer App Certificate is not "
            "trusted. It has an invalid code signature, inadequate entitlements or its profile "
            "has not been explicitly trusted by the user."
        )
    if phone.awaits_passcode:
        raise runner_failed(
            "The test runner failed to initialize for UI testing. "
            "(Underlying Error: Timed out while enabling automation mode.)"
        )
    if phone.stuck or not phone.system.booted or not phone.plugged_in:
        raise runner_failed("Failed to prepare the device for testing. It is not responding.")


def _listen(run: Run, phone: VirtualPhone, variables: dict[str, Any]) -> Runner:
    port, video_port = (
        int(text) if re.fullmatch(r"\d{1,5}", text) and int(text) < 65536 else None
        for text in (variables.get("USE_PORT", ""), variables.get("MJPEG_SERVER_PORT", ""))
    )
    runner = phone.new_runner()
    try:
        if variables.get("USE_IP", "") not in ("", "127.0.0.1", "localhost", "0.0.0.0"):
            raise OSError("Can't assign requested address")
        if phone.physical:
            runner.port, runner.video_port = port or 8100, video_port or 9100
        else:
            runner.listen(port, video_port)
    except OSError as cause:
        runner.stop()
        run.say(f'Last attempt to start web server failed with error "{cause}"')
        raise runner_failed(
            "Early unexpected exit, operation never finished bootstrapping"
        ) from None
    return runner


def _test(run: Run, given: dict[str, str]) -> None:
    if "-xctestrun" not in given or "-project" in given or "-scheme" in given:
        raise error(64, "test-without-building takes -xctestrun, without -project or -scheme.")
    phone = _device(run, given.get("-destination", ""))
    variables = _environment(run.path(given["-xctestrun"]), phone) | run.environment("TEST_RUNNER_")
    with phone.system.running():
        if not phone.system.booted:
            run.mac.boot(phone, run.mac.costs.boot)
    await_boot(run, phone)
    run.wait(until=lambda: phone.state != "Booting")
    run.wait(run.mac.costs.wda_start)
    with phone.system.running():
        _check_automation(phone)
        runner = _listen(run, phone, variables)
    try:
        run.say(
            "Test Case '-[UITestingUITests testRunner]' started.",
            f"ServerURLHere->http://127.0.0.1:{runner.port}<-ServerURLHere",
        )
        run.wait(until=lambda: runner.stopped)
    finally:
        runner.stop()
    raise runner_failed("Lost connection to the test runner.")
