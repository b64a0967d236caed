"""docker-compose.yml is valid, closed by default, and the same as the native services."""

import json
import os
import subprocess
import sys

import pytest

from checkfarm_worker.settings import EngineSettings
from infra import programs, settings
from tests.e2e.support import ROOT


def compose_config(env_file, **variables):
    command = [programs.require(programs.COMPOSE), "--env-file", env_file, "config"]
    env = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run([*command, "--format", "json"], cwd=ROOT, env=env, capture_output=True)


@pytest.fixture(scope="module")
def env_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("compose") / ".env"
    subprocess.run([sys.executable, ROOT / "infra/services.py", "env", "--file", file], check=True)
    return file


@pytest.fixture(scope="module")
def passwords(env_file):
    return dict(line.split("=") for line in env_file.read_text().splitlines())


@pytest.fixture(scope="module")
def containers(env_file):
    done = compose_config(env_file)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("name", settings.PASSWORDS)
def test_no_password_has_a_default(env_file, name):
    done = compose_config(env_file, **{name: ""})
    assert done.returncode != 0
    assert name in done.stderr.decode()


def test_passwords_are_private_and_never_overwritten(env_file, passwords):
    command = [sys.executable, ROOT / "infra/services.py", "env", "--file", env_file]
    assert subprocess.run(command, capture_output=True).returncode == 3
    assert passwords["POSTGRES_PASSWORD"] in env_file.read_text()
    assert env_file.stat().st_mode & 0o777 == 0o600


def test_every_service_has_a_health_check(containers):
    checked = {name for name, container in containers.items() if container.get("healthcheck")}
    assert checked == set(containers) == {"postgres", "redis", "s3", "api", "worker"}


def test_only_what_a_mac_needs_is_published_and_only_on_loopback(containers):
    published = {
        (name, port["host_ip"], port["target"])
        for name, container in containers.items()
        for port in container.get("ports", ())
    }
    ports = {"api": 8000, "redis": 6379, "s3": 8333}
    assert published == {(name, "127.0.0.1", port) for name, port in ports.items()}


def test_the_worker_holds_no_database_or_storage_password(containers, passwords):
    held = {name for name, value in passwords.items() if value in json.dumps(containers["worker"])}
    assert held == {"REDIS_PASSWORD", "CHECKFARM_WORKER_TOKEN"}


def test_urls_are_signed_for_a_mac_and_routed_for_the_container(env_file):
    opened = compose_config(env_file, CHECKFARM_HOST="lab.example.test", CHECKFARM_BIND="0.0.0.0")
    api, worker = (json.loads(opened.stdout)["services"][name] for name in ("api", "worker"))
    assert api["environment"]["CHECKFARM_BLOB_PUBLIC_URL"] == "http://lab.example.test:8333"
    assert worker["environment"]["CHECKFARM_BLOB_VIA_URL"] == api["environment"]["AWS_ENDPOINT_URL"]
    assert api["ports"][0]["host_ip"] == "0.0.0.0"


def test_a_proxy_can_stand_before_the_api_and_the_store(env_file):
    given = {
        "CHECKFARM_PUBLIC_URL": "https://lab.example.test",
        "CHECKFARM_BLOB_PUBLIC_URL": "https://lab.example.test:8443",
        "FORWARDED_ALLOW_IPS": "*",
    }
    api = json.loads(compose_config(env_file, **given).stdout)["services"]["api"]
    assert given.items() <= api["environment"].items()


def test_the_native_services_have_the_same_settings(containers, passwords):
    commands = {name: tuple(container["command"]) for name, container in containers.items()}
    assert commands["postgres"] == settings.POSTGRES_ARGUMENTS
    password = ("--requirepass", passwords["REDIS_PASSWORD"])
    assert commands["redis"] == (*settings.REDIS_ARGUMENTS, *password)
    places = ("-dir=/data", "-s3.ip.bind=0.0.0.0")
    assert commands["s3"] == ("server", *settings.SEAWEEDFS_ARGUMENTS, *places)
    assert containers["s3"]["environment"] == settings.seaweedfs_environment(passwords)
    assert commands["worker"] == ("checkfarm", *settings.WORKER_ARGUMENTS)


def test_optional_settings_reach_only_their_own_container(env_file, containers, tmp_path):
    of_worker = {
        field.validation_alias or f"CHECKFARM_{name.upper()}"
        for name, field in EngineSettings.model_fields.items()
    }
    of_api = {
        f"CHECKFARM_{name}_SECONDS"
        for name in ("LEASE", "QUEUE", "NO_DEVICE", "GRACE", "SETUP", "BOOT")
    }
    added = "".join(f"{name}=given\n" for name in of_worker | of_api)
    (tmp_path / ".env").write_text(env_file.read_text() + added)
    services = json.loads(compose_config(tmp_path / ".env").stdout)["services"]
    for name, expected in (("worker", of_worker), ("api", of_api)):
        assert {k for k, v in services[name]["environment"].items() if v == "given"} == expected
        assert not any(containers[name]["environment"].get(variable) for variable in expected)
