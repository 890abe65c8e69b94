"""A file is replaced whole or not at all."""

import errno
import os

import pytest

from sassperf.errors import InputError
from sassperf.files import locked, replace_file, replace_files


def test_text_is_utf8_and_folders_are_made(tmp_path):
    replace_file(tmp_path / "new" / "page.html", "é\n")
    assert (tmp_path / "new" / "page.html").read_bytes() == b"\xc3\xa9\n"


def test_a_full_disk_leaves_every_file_as_it_was(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    replace_files({first: "old", second: "old"})
    room = [1]

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="second: cannot be written: No space left"):
        replace_files({first: "new", second: "new"})
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"first": "old", "second": "old"}


def test_a_link_and_the_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    replace_file(link, b"new", named=link)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    replace_file(pipe, "text", named=pipe)
    assert (os.read(reader, 10), pipe.is_fifo()) == (b"text", True)
    os.close(reader)


def test_a_folder_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="cannot be written: Is a directory"):
        replace_file(tmp_path, "text", named=tmp_path)


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "clone" / ".git").mkdir(parents=True)
    yield tmp_path / "clone"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["clone", "notes"]
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("target", ["../notes", "../absent", "/dev/null"])
def test_a_link_in_place_of_a_file_that_we_named_is_replaced(clone, target):
    (clone / ".git").rmdir()
    for name in ("code", ".baseline.lock"):
        (clone / name).symlink_to(target)
    with locked(clone / "baseline"):
        replace_files({clone / "code": "ours", clone / "baseline": "ours"}, named=clone / "baseline")
    assert ((clone / "code").is_symlink(), (clone / "code").read_text()) == (False, "ours")


def test_a_link_in_place_of_a_folder_that_we_named_is_refused(clone):
    (clone / "cubins").symlink_to("..")
    with pytest.raises(InputError, match="cubins is a link"):
        replace_file(clone / "cubins" / "notes", "ours", named=clone)


@pytest.mark.parametrize(
    ("target", "rest"), [("../notes", ""), ("..", "notes"), (".git/config", ""), ("inner/other", "")]
)
def test_a_repositorys_link_is_not_followed_out_of_it(clone, target, rest):
    (clone / "inner").mkdir()
    (clone / "inner" / "other").symlink_to("../../notes")
    (clone / "link").symlink_to(target)
    path = clone / "link" / rest
    with pytest.raises(InputError, match="leads out of its repository"):
        replace_file(path, "ours", named=path)
    with pytest.raises(InputError, match="leads out of its repository"), locked(path):
        pass


def test_a_repositorys_link_is_followed_within_it(clone):
    (clone / "a" / "b").mkdir(parents=True)
    (clone / "link").symlink_to("a/b")
    replace_file(clone / "link" / ".." / "page", "ours")
    assert (clone / "a" / "page").read_text() == "ours"
