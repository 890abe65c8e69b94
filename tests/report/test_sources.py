"""Which files' text a page may hold."""

import os

import pytest

from sassperf.report.page.sources import Sources


@pytest.fixture
def project(tmp_path, monkeypatch):
    for folder in (".git", "build", "src", ".hidden"):
        (tmp_path / "project" / folder).mkdir(parents=True)
    for name in ("project/src/k.cu", "project/key.pem", "project/.hidden/k.cu", "secret.cu"):
        (tmp_path / name).write_bytes(b"\xef\xbb\xbffirst\r\nsecond\r\n")
    (tmp_path / "project/src/link.cu").symlink_to(tmp_path / "secret.cu")
    (tmp_path / "project/build/k.sass").touch()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.parametrize("file", ["src/k.cu", "/elsewhere/project/src/k.cu", "C:\\work\\src\\k.cu"])
def test_a_source_is_found_wherever_it_was_built(project, file):
    sources = Sources("build/k.sass")
    assert [sources.text(file, line) for line in (0, 1, 2, 9)] == [None, "first", "second", None]


@pytest.mark.parametrize("file", ["key.pem", ".hidden/k.cu", "../secret.cu", "src/link.cu", "src", "a\0.cu"])
def test_nothing_else_is_read(project, file):
    assert Sources("build/k.sass").text(file, 1) is None


def test_a_source_that_was_edited_after_the_build_is_known(project):
    assert not Sources("build/k.sass").is_newer("src/k.cu")
    os.utime(project / "build/k.sass", (0, 0))
    assert Sources("build/k.sass").is_newer("src/k.cu")
