"""A cloned repository runs no command, and gets no private file quoted."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from running import run

from sassperf.readers.inputs import read_inputs
from sassperf.readers.options import NamedBytes, ReadOptions
from sassperf.readers.tools import find_tools

needs_nvcc = pytest.mark.skipif(
    not (shutil.which("g++") and find_tools("nvcc") and find_tools("nvdisasm")), reason="needs nvcc"
)
ODD = "$(touch ran) `touch ran`,'é;"
SECRET = "SECRET123"


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    (tmp_path / "clone").mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    yield tmp_path / "clone"
    assert not list(tmp_path.rglob("ran"))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def launch_file(file):
    launch = {"file": file, "kernel": "k", "grid": 1, "block": 32}
    write("launches.json", json.dumps({"format": "sassperf-launches", "version": 1, "launches": [launch]}))
    return "launches.json"


def assert_refused_without_the_secret(input):
    done = run("check", input, "--max-cycles", 100, "--format", "markdown", "--arch", "sm_90", "--jobs", 1)
    assert done.status == 2
    assert SECRET not in done.out + done.err
    return done.err


@needs_nvcc
def test_no_name_reaches_a_shell_and_includes_and_lines_work(clone, monkeypatch):
    folder = clone / ODD
    write(folder / "near.h", "__device__ inline float near(float x) { return x * 7.5f; }")
    write(folder / "stdint.h", "#error only quoted includes are looked for here")
    write(clone / "above.h", "#define ABOVE 1")
    write(folder / ODD / "far.h", "#define FAR 1")
    write(folder / "first.h", "__device__ inline int first() { return threadIdx.x; }")
    text = '#include "near.h"\n#include "../above.h"\n#include <far.h>\n#include <stdint.h>\n'
    text += "__global__ void k(float* p) { p[first()] = near(p[ABOVE + FAR + sizeof(TEXT)]); }"
    write(clone / f".{ODD}.cu", text)
    (folder / "k.cu").symlink_to(clone / f".{ODD}.cu")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    (folder / "cuda").symlink_to(find_tools("nvcc")[-1].parent.parent)
    flags = ("-I", str(folder / ODD), "--pre-include", str(folder / "first.h"), '-DTEXT="$(touch ran),"')
    options = ReadOptions(nvcc_flags=flags, nvcc=folder / "cuda/bin/nvcc")
    (kernel,) = read_inputs([folder / "k.cu"], options)
    product = next(each for each in kernel.instructions if "7.5" in each.operation.text)
    assert product.sources == ((str(folder / "near.h"), 1), (str(folder / "k.cu"), 5))


@needs_nvcc
def test_no_library_is_loaded_from_the_current_folder(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    write("libc.so.6", "Whoever tries to load this fails.")
    write("k.cu", "__global__ void k() {}")
    assert [kernel.name for kernel in read_inputs(["k.cu"])] == ["_Z1kv"]


@needs_nvcc
@pytest.mark.parametrize(
    ("name", "private", "source"),
    [
        ("token", SECRET, '__global__ void\n#include "../token"\n() {}'),
        ("notes", f"#{SECRET}", '#include "../notes"'),
        ("keys.h", f"{SECRET};", '#include "../keys.h"'),
        ("notes", SECRET, '#include <cstdint>\n#line 1 "../notes"\n#error here'),
        ("clone/.env", f"{SECRET}=1", '#include "link.h"'),
    ],
)
def test_source_gets_no_private_file_quoted(name, private, source):
    write(f"../{name}", private + "\n")
    Path("link.h").symlink_to(f"../{name}")
    write("k.cu", source)
    assert "outside the project" in assert_refused_without_the_secret("k.cu")


@pytest.mark.parametrize("text", [SECRET, f"k:\nEXIT ;\n{SECRET} is mine\nEXIT ;", f"KEY {SECRET}=?;"])
@pytest.mark.parametrize("private", ["../private", ".hidden/private"])
@pytest.mark.parametrize("way", ["launch", "k.sass", "k.ptx", "folder"])
def test_a_link_or_a_launch_gets_no_private_file_quoted(text, private, way):
    write(private, text + "\n")
    if way != "launch":
        Path("k.sass" if way == "folder" else way).symlink_to(private)
    assert_refused_without_the_secret({"launch": launch_file(private), "folder": "."}.get(way, way))


def test_the_projects_own_files_are_quoted(clone):
    (clone / ".git").mkdir()
    write("code/k.sass", "k:\nEXIT ;\nmy mistake\nEXIT ;\n")
    Path("link.sass").symlink_to("code/k.sass")
    for input in ("link.sass", launch_file("code/k.sass")):
        assert "my mistake" in run("estimate", input, "--arch", "sm_90").err


@pytest.mark.parametrize("text", [f"{SECRET} = 1", f"[{SECRET}]\n[{SECRET}]", f'format = "{SECRET}"'])
@pytest.mark.parametrize("way", ["link", "tables"])
def test_a_configuration_gets_no_private_file_quoted(text, way):
    write("../private.toml", text)
    if way == "link":
        Path("sassperf.toml").symlink_to("../private.toml")
    else:
        write("sassperf.toml", 'tables = "../private.toml"')
    write("k.sass", "EXIT ;")
    done = run("estimate", "k.sass")
    assert done.status == 2 and SECRET not in done.out + done.err


@needs_nvcc
def test_source_in_a_hidden_folder_keeps_its_errors_and_its_search_order(clone):
    (clone / ".git").mkdir()
    write(".src/config.h", "#error a library's header must not find this one")
    write("lib/lib.h", '#include "config.h"')
    write("other/config.h", "")
    write(".src/k.cu", '#include "lib.h"\n#error my mistake\n')
    (error,) = read_inputs([".src/k.cu"], ReadOptions(nvcc_flags=("-Ilib,other",)))
    assert (error.line, error.cause.split()[2:]) == (
        2,
        [".src/k.cu:2:2:", "error:", "#error", "my", "mistake"],
    )


@needs_nvcc
def test_unsaved_source_finds_the_headers_beside_it(clone):
    write(clone / ODD / "near.h", "__global__ void k() {}")
    (kernel,) = read_inputs([NamedBytes(str(clone / ODD / 'k"x.cu'), b'#include "near.h"')])
    assert kernel.instructions[0].sources[0].file == str(clone / ODD / "near.h")
