import io
import os
import plistlib
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkfarm_core import builds
from checkfarm_core.builds import describe_archive, pack_app, unpack_app
from checkfarm_core.errors import CheckfarmError

PLIST = plistlib.dumps({"CFBundleIdentifier": "com.example.notes"})


def write_app(folder, languages=("en", "de"), **facts):
    app = folder / "Notes.app"
    for language in (*languages, "Base"):
        (app / f"{language}.lproj").mkdir(parents=True)
    facts |= {"CFBundleIdentifier": "com.example.notes", "CFBundleShortVersionString": "1.10"}
    (app / "Info.plist").write_bytes(plistlib.dumps(facts, fmt=plistlib.FMT_BINARY))
    (app / "Notes").write_bytes(b"binary")
    (app / "Notes").chmod(0o755)
    (app / "Current").symlink_to("Notes")
    return app


def write_tar(path, entries):
    """Bytes make a file, and a string makes a link."""
    with tarfile.open(path, "w") as tar:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                tar.addfile(info)
            else:
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return path


def test_packing_depends_on_content_and_not_on_times(tmp_path):
    app = write_app(tmp_path)
    first = pack_app(app, tmp_path / "a.tgz")
    os.utime(app / "Notes", (1, 1))
    assert pack_app(app, tmp_path / "b.tgz") == first
    (app / "Notes").write_bytes(b"changed")
    assert pack_app(app, tmp_path / "c.tgz") != first


def test_modes_and_links_survive(tmp_path):
    pack_app(write_app(tmp_path), tmp_path / "a.tgz")
    app = unpack_app(tmp_path / "a.tgz", tmp_path / "out")
    assert app == tmp_path / "out/Notes.app"
    assert (app / "Notes").stat().st_mode & 0o777 == 0o755
    assert str((app / "Current").readlink()) == "Notes"


@pytest.mark.parametrize(("languages", "base"), [(("de", "en"), "en"), (("de", "ja"), "de")])
def test_the_facts_of_a_build(tmp_path, languages, base):
    app = write_app(tmp_path, languages, CFBundleDevelopmentRegion="de", CheckfarmVirtualApp=True)
    sha = pack_app(app, tmp_path / "a.tgz")
    build = describe_archive(tmp_path / "a.tgz")
    assert (build.id, build.bundle, build.version) == (sha, "com.example.notes", "1.10")
    assert (build.languages, build.base_language, build.virtual) == (languages, base, True)


def test_an_ipa_with_finder_litter(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ipa", "w") as ipa:
        ipa.writestr("__MACOSX/Payload/Notes.app/._Info.plist", b"litter")
        ipa.writestr("Payload/._Notes.app", b"litter")
        ipa.writestr("Payload/Notes.app/Info.plist", PLIST)
        ipa.writestr("Payload/Notes.app/Watch/W.app/fr.lproj/a.strings", b"")
    build = describe_archive(tmp_path / "a.ipa")
    assert (build.name, build.languages, build.virtual) == ("Notes", (), False)
    assert (unpack_app(tmp_path / "a.ipa", tmp_path / "out") / "Info.plist").read_bytes() == PLIST


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"Info.plist": PLIST}, "no .app folder"),
        ({"A.app/a": b""}, "no Info.plist"),
        ({"A.app/Info.plist": b"<plist"}, "not a property list"),
        ({"A.app/Info.plist": plistlib.dumps({})}, "no CFBundleIdentifier"),
        ({"A.app/Info.plist": PLIST, "B.app/Info.plist": PLIST}, "Send one app"),
    ],
)
def test_what_is_not_one_app_is_refused(tmp_path, entries, message):
    with pytest.raises(CheckfarmError, match=message):
        describe_archive(write_tar(tmp_path / "a.tar", entries))


@pytest.mark.parametrize(
    "entries",
    [
        {"A.app/../../escaped": b"x"},
        {"A.app/up": "../..", "A.app/up/escaped": b"x"},
        {"A.app/here": ".", "A.app/up": "here/..", "A.app/up/escaped": "."},
    ],
)
def test_nothing_is_written_outside_the_app(tmp_path, entries):
    with pytest.raises(CheckfarmError, match="outside the app"):
        unpack_app(write_tar(tmp_path / "a.tar", entries), tmp_path / "out")
    assert not list(tmp_path.rglob("escaped"))


def test_a_build_cannot_expand_without_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(CheckfarmError, match="unpacks to over"):
        unpack_app(write_tar(tmp_path / "a.tar", {"A.app/big": bytes(101)}), tmp_path / "out")
    assert not (tmp_path / "out/A.app/big").exists()


@settings(max_examples=40)
@given(keep=st.floats(0, 0.7))
def test_a_cut_off_archive_gets_a_clear_error(tmp_path_factory, keep):
    folder = tmp_path_factory.mktemp("cut")
    archive = folder / "a.tgz"
    pack_app(write_app(folder), archive)
    archive.write_bytes(archive.read_bytes()[: int(archive.stat().st_size * keep)])
    with pytest.raises(CheckfarmError):
        describe_archive(archive)
