"""Packs the top-level data folders into the package, and compiles the hot modules where it can."""

import os
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, find_namespace_packages, setup
from setuptools.errors import BaseError, CCompilerError

# Compiled with mypyc. The same source runs unchanged where it is not compiled.
COMPILED_MODULES = sorted(
    path.as_posix() for path in Path("sassperf/timing/sm").glob("*.py") if path.stem != "__init__"
)

DATA_FOLDERS = ["grammars", "arch_tables"]


def has_c_compiler() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n")
        probe = Distribution({"ext_modules": [Extension("probe", [str(source)])]})
        build = probe.get_command_obj("build_ext")
        build.build_temp = build.build_lib = scratch
        try:
            probe.run_command("build_ext")
        except (BaseError, CCompilerError):
            return False
    return True


def extensions() -> list[Extension]:
    # Only a wheel is compiled: in an editable install, a compiled module would hide later edits.
    wanted = COMPILED_MODULES and "bdist_wheel" in sys.argv and os.environ.get("SASSPERF_COMPILE") != "0"
    if not wanted or not has_c_compiler():
        return []
    from mypyc.build import mypycify

    # The build has no run-time dependencies installed, so the strict settings of pyproject.toml cannot hold.
    flags = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    return mypycify(
        [*flags, *COMPILED_MODULES], opt_level="2", debug_level="0", group_name="sassperf.compiled"
    )


data_packages = {
    f"sassperf.{package}": package.replace(".", "/")
    for package in find_namespace_packages(include=[f"{folder}*" for folder in DATA_FOLDERS])
}
setup(
    packages=[
        *find_namespace_packages(include=["sassperf", "sassperf.*"], exclude=["*__pycache__"]),
        *data_packages,
    ],
    package_dir=data_packages,
    package_data={"": ["*.*"]},
    exclude_package_data={"": ["*.pyc", "*.so", "*.pyd"]},
    ext_modules=extensions(),
)
