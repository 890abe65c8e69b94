import pytest
from running import SAMPLES, loop_listing, run

SPILL = SAMPLES / "lint/spill.sm_90.sass"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a file in the folder above the current one."""
    (tmp_path / "build").mkdir()
    monkeypatch.chdir(tmp_path / "build")

    def write(text, name="sassperf.toml", **keywords):
        (tmp_path / name).write_text(text, **keywords)
        return tmp_path / name

    return write


def launches(*arguments):
    document = run("estimate", *arguments, "--format", "json").document
    assert document["errors"] == []
    return {kernel["name"]: (kernel["gpu"], kernel["warps"]) for kernel in document["kernels"]}


def severities(*flags):
    return [each["severity"] for each in run("lint", SPILL, *flags, "--format", "json").document["findings"]]


PER_KERNEL = (
    'version = 1\ngpu = "h200"\nwarps = 8\n[[kernel]]\nmatch = "^fau"\ngpu = "h100-pcie"\nwarps = 16\n'
)


def test_a_kernels_entry_outranks_the_top_and_flags_outrank_both(project):
    project(PER_KERNEL)
    assert launches(SPILL) == {"faulty": ("h100-pcie", 16), "clean": ("h200", 8)}
    assert launches(SPILL, "--warps", 4) == {"faulty": ("h100-pcie", 4), "clean": ("h200", 4)}
    assert launches(SPILL, "--gpu", "h100-sxm") == {"faulty": ("h100-sxm", 16), "clean": ("h100-sxm", 8)}
    assert launches(SPILL, "--no-config")["faulty"] == ("h100-sxm", 4)
    (finding,) = run("lint", SPILL, "--format", "json").document["findings"]
    assert (finding["gpu"], finding["warps"]) == ("h100-pcie", 16)


def test_an_arch_flag_sets_aside_only_a_gpu_that_cannot_run_it(project):
    project('gpu = "a40"\nwarps = 8')
    listing = SAMPLES / "hgemm.sm_80.sass"
    assert set(launches(listing, "--arch", "sm_80").values()) == {("a40", 8)}
    assert set(launches(SPILL, "--arch", "sm_90").values()) == {("h100-sxm", 8)}


def test_each_kernel_gets_the_code_for_its_own_gpu(project):
    project('gpu = "a100"\n[[kernel]]\nmatch = "second"\ngpu = "h200"\nwarps = 8')
    names, archs = ("first_kernel", "second_kernel"), ("sm_80", "sm_90")
    fat = project("".join(loop_listing(name=name, arch=arch) for arch in archs for name in names), "fat.sass")
    kernels = run("estimate", fat, "--format", "json").document["kernels"]
    assert [(each["name"], each["gpu"]) for each in kernels] == [
        ("first_kernel", "a100"),
        ("second_kernel", "h200"),
    ]


def test_identical_code_keeps_its_own_settings(project):
    project('[[kernel]]\nmatch = "second"\nwarps = 8')
    both = project(loop_listing(name="first_kernel") + loop_listing(name="second_kernel"), "both.sass")
    assert [warps for _, warps in launches(both).values()] == [4, 8]


def test_a_kernel_that_its_gpu_cannot_run_is_an_error(project):
    project('[[kernel]]\nmatch = "faulty"\ngpu = "a100"')
    done = run("estimate", SPILL)
    assert done.status == 2
    assert "a100 is sm_80 and cannot run sm_90 code (in faulty)" in done.err


@pytest.mark.parametrize(
    ("text", "expected", "status"),
    [
        ("", ["warning"], 1),
        ('[lint]\nignore = ["spill"]', [], 0),
        ('[lint]\nselect = ["narrow-access"]', [], 0),
        ("[lint]\nthreshold = 99.5", [], 0),
        ('[lint]\nfail-on = "error"', ["warning"], 0),
        ('[lint]\nfail-on = "error"\nerror = ["spill"]', ["error"], 1),
        ('[[kernel]]\nmatch = "faulty"\nignore = ["spill"]', [], 0),
        ('[[kernel]]\nmatch = "clean"\nignore = ["spill"]', ["warning"], 1),
    ],
)
def test_rules_are_selected_and_silenced(project, text, expected, status):
    project(text)
    assert (severities(), run("lint", SPILL).status) == (expected, status)
    assert len(severities("--select", "spill", "--threshold", 2)) == 1


def test_pyproject_is_read_unless_our_own_file_is_beside_it(project):
    project('[project]\nname = "x"\n[tool.sassperf.lint]\nignore = ["spill"]', "pyproject.toml")
    assert severities() == []
    project("")
    assert severities() == ["warning"]
    assert severities("--config", "../pyproject.toml") == []


def test_a_file_saved_on_windows_is_the_same(project):
    project(PER_KERNEL, encoding="utf-8-sig", newline="\r\n")
    assert launches(SPILL)["faulty"] == ("h100-pcie", 16)


def test_tables_are_found_beside_the_configuration(project):
    project('format = 1\nextends = "h200"', "mine.toml")
    project('tables = "mine.toml"')
    (kernel, _) = run("estimate", SPILL, "--format", "json").document["kernels"]
    assert kernel["gpu_validation"] == "user"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("warps = ", "is not TOML"),
        ("version = 2\nnew = 1", "version: 2 needs a newer sassperf"),
        ("warps = true", "warps: expected a whole number from 1, not True"),
        ("block = [1, 2, 3, 4]", "block: expected threads"),
        ('gpu = "h1000"', "gpu: unknown GPU"),
        ('arch = "hopper"', "arch: unknown architecture"),
        ('memory = ["l1"]', "memory: expected one of l1, l2"),
        ('nvcc-flags = ["-ccbin", "evil"]', "nvcc-flags: no such setting"),
        ('[lint]\nignore = "spill"', "lint.ignore: expected a list"),
        ('[lint]\nselect = ["spil"]', "lint.select: there is no rule 'spil'"),
        ("[lint]\nthreshold = nan", "lint.threshold: expected a number of percent"),
        ("[kernel]\nwarps = 4", "kernel: expected tables written [[kernel]]"),
        ("[[kernel]]\nwarps = 4", "kernel[1].match: is missing"),
        ('[[kernel]]\nmatch = "("', "kernel[1].match: '(' is no regular expression"),
        ('[[kernel]]\nmatch = "a"\n[[kernel]]\nmatch = "b"\nwarp = 4', "kernel[2].warp: no such setting"),
    ],
)
def test_a_mistake_is_named_by_file_and_key(project, text, message):
    path = project(text)
    done = run("estimate", SPILL)
    assert done.status == 2
    assert f"{path}: {message}" in done.err


def test_a_mistake_in_pyproject_has_its_whole_key(project):
    project("[tool.sassperf]\nwarps = 0", "pyproject.toml")
    assert "pyproject.toml: tool.sassperf.warps: expected" in run("lint", SPILL).err
