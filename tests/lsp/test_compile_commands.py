import json

import pytest

from sassperf.analysis.batch import read_options
from sassperf.errors import InputError
from sassperf.lsp.compile_commands import Build, build_of
from sassperf.lsp.survey import Settings
from sassperf.lsp.surveying import target_of
from sassperf.options import Options


@pytest.fixture
def build(tmp_path):
    def build_with(*words, compiler="/opt/cuda/bin/nvcc", **settings):
        entry = {"directory": str(tmp_path), "file": "k.cu", "arguments": [compiler, *words, "-c", "k.cu"]}
        (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
        return build_of(tmp_path / "k.cu", Settings(**settings))

    return build_with


def test_harmless_flags_are_taken_in_any_spelling(build, tmp_path):
    words = "-Iinc --include-path=/a -isystem /b -DN=4 -D M --std=c++20 -O3 --use_fast_math --fmad=false"
    found = build(
        *words.split(),
        "-Xptxas=-O2,-v",
        "-G",
        "-MD",
        "-MF",
        "k.d",
        "-gencode",
        "arch=compute_90a,code=sm_90a",
    )
    assert " ".join(found.flags) == (
        f"-I {tmp_path}/inc -I /a -isystem /b -D N=4 -D M -std c++20 -O 3"
        " -use_fast_math -fmad false -Xptxas -O2,-v"
    )
    assert (set(found.archs), found.compiler, found.directory, found.left_out) == (
        {"sm_90a"},
        None,
        None,
        None,
    )


@pytest.mark.parametrize(
    "words",
    [
        ["-ccbin", "./cc"],
        ["--compiler-bindir=./cc"],
        ["-Xcompiler", "-wrapper,./cc"],
        ["-Xcompiler", "-DX"],
        ["-Xptxas", "--options-file=x"],
        ["-Xptxas", "-v,-o=x"],
        ["--keep-dir", "here"],
        ["-run"],
        ["other.cu"],
        ["-use_fast_math=$(x)"],
        ["-D", "@file"],
        ["-std", "c++17 -x"],
    ],
)
def test_anything_else_is_left_out_and_named(build, words, tmp_path):
    found = build(*words)
    assert (found.flags, found.compiler) == ((), None)
    assert "--trust" in found.left_out
    (tmp_path / "flags.rsp").write_text("-ccbin ./cc -DSAFE")
    assert build("-optf", "flags.rsp", *words).flags == ("-D", "SAFE")


def test_an_options_file_that_names_itself_ends(build, tmp_path):
    (tmp_path / "loop.rsp").write_text("--options-file loop.rsp @missing.rsp")
    assert build("@loop.rsp").flags == ()


def test_a_trusted_folder_names_the_compiler_and_any_flag(build, tmp_path):
    found = build(
        "/opt/cuda/bin/nvcc", "-ccbin", "./cc", "-o", "k.o", compiler="ccache", trusted=(tmp_path.parent,)
    )
    assert (found.flags, str(found.compiler), found.directory) == (
        ("-ccbin", "./cc"),
        "/opt/cuda/bin/nvcc",
        tmp_path,
    )


def test_another_compilers_command_gives_its_common_flags(build, tmp_path):
    found = build("--cuda-gpu-arch=sm_86", "-DN", "-fPIC", compiler="clang++", trusted=(tmp_path,))
    assert (found.flags, found.archs, found.compiler) == (("-D", "N"), ("sm_86",), None)


def test_a_file_that_is_not_listed_gets_the_defaults(build, tmp_path):
    build("-DN")
    assert build_of(tmp_path / "sub/k.cu", Settings()) == Build()


@pytest.mark.parametrize("text", ["[", "7", "[7]", "[{}]", '[{"file": "k.cu", "command": "nvcc \\""}]'])
def test_a_broken_database_is_named(text, tmp_path):
    (tmp_path / "compile_commands.json").write_text(text)
    with pytest.raises(InputError, match=r"compile_commands\.json"):
        build_of(tmp_path / "k.cu", Settings())


def test_a_command_from_windows_is_split_by_its_rules(tmp_path):
    command = (
        r'"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.0\bin\NVCC.EXE" -Iinc\gpu -I"my inc\cuda"'
        r" -DN=4 -DAUTHOR=O'Neil --options-file in.rsp -arch=sm_86 -c src\k.cu -o out\k.obj"
    )
    (tmp_path / "in.rsp").write_text(r"-Ithird\party")
    entry = {"directory": str(tmp_path), "file": "src/k.cu", "command": command}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]), "utf-16")
    found = build_of(tmp_path / "src/k.cu", Settings())
    folders = [(tmp_path / each).as_posix() for each in ("inc/gpu", "my inc/cuda", "third/party")]
    macros = ("-D", "N=4", "-D", "AUTHOR=O'Neil")
    assert found.flags == ("-I", folders[0], "-I", folders[1], *macros, "-I", folders[2])
    assert found.archs == ("sm_86",)


@pytest.mark.parametrize(("flag", "value"), [("-dc", "true"), ("--device-c", "true"), ("-dw", "false")])
def test_relocatable_code_stays_so(build, flag, value):
    assert build(flag, "-dlto").flags == ("-rdc", value)


@pytest.mark.parametrize(
    ("built", "chosen", "target"),
    [
        ("sm_80 sm_90a", {"gpu": "h100-sxm"}, "sm_90a"),
        ("sm_80 sm_90a", {"gpu": "rtx3090"}, "sm_80"),
        ("sm_80 sm_90a", {"arch": "sm_90"}, "sm_90a"),
        ("sm_80 sm_90a", {"arch": "sm_86"}, "sm_86"),
        ("sm_80", {"gpu": "h100-sxm"}, "sm_90"),
        ("sm_90a sm_100a", {}, "sm_90a"),
        ("sm_80 sm_86", {}, "sm_86"),
    ],
)
def test_the_code_compiled_is_that_which_the_gpu_would_run(built, chosen, target):
    options = Options(**chosen)
    assert target_of(tuple(built.split()), read_options(options).archs, options) == target
