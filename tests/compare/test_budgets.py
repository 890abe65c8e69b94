from pathlib import Path

import pytest
from building import ffmas, kernel, loop
from running import run

import sassperf


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gemm = kernel(
        ["STL [R1], R0"], loop("LDS.128 R20, [R4]", "HMMA.16816.F32 R16, R20, R24, R16"), name="gemm"
    )
    Path("old.sass").write_text(gemm + kernel(loop(*ffmas(40)), name="scalar"))
    Path("new.sass").write_text(gemm + kernel(loop(*ffmas(48)), name="scalar"))


def over_budget(*flags):
    done = run("check", "old.sass", "--warps", 8, "--format", "json", *flags)
    over = [each["name"] for each in done.document["kernels"] if each["violations"]]
    assert done.status == (1 if over else 0), done.err
    return over


@pytest.mark.parametrize(
    ("flags", "over"),
    [
        ("--max-cycles 1000", []),
        ("--max-cycles 120", ["scalar"]),
        ("--min-tensor-occupancy 10", ["scalar"]),
        ("--min-tensor-occupancy 99%", ["gemm", "scalar"]),
        ("--require hmma.f32,LDS.128", ["scalar"]),
        ("--require LDS.64", ["gemm", "scalar"]),
        ("--forbid FFMA", ["scalar"]),
        ("--forbid STL,LDL", []),
        ("--refuse block-assumed", []),
        ("--max-cycles 120 --kernel gemm", []),
    ],
)
def test_budgets_need_no_baseline(flags, over):
    assert over_budget(*flags.split()) == over


def test_a_guess_can_be_refused():
    done = run("check", "old.sass", "--refuse", "block-assumed")
    assert (done.status, "refused assumption block-assumed" in done.out) == (1, True)


def test_a_forbidden_opcode_counts_on_any_path():
    text = kernel(loop("ISETP.EQ.AND P1, PT, RZ, RZ, PT", "@P1 BRA 0x70", "DADD R20, R20, R22", *ffmas(4)))
    (found,) = sassperf.check(text, budgets=[sassperf.Budget(forbid=("DADD",))]).kernels
    assert found.violations == ("the hot loop at 0x40 has the forbidden DADD, off its usual path",)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--forbid LDLL",
        "--refuse nonsense",
        "--max-cycles nan",
        "--min-tensor-occupancy 101",
        "--threshold x",
    ],
)
def test_a_check_that_could_not_fail_is_refused(flags):
    assert run("check", "old.sass", *flags.split()).status == 2


def test_a_kernels_own_budget_outranks_the_general_one():
    Path("sassperf.toml").write_text(
        '[check]\nmax-cycles = 120\n[[kernel]]\nmatch = "scalar"\nmax-cycles = 1000\n'
        '[[kernel]]\nmatch = "gemm"\nrequire = ["HMMA"]\nmin-tensor-occupancy = 10\n'
    )
    assert (over_budget(), over_budget("--max-cycles", 120)) == ([], ["scalar"])


def test_a_budget_whose_kernel_is_gone_is_an_error():
    Path("sassperf.toml").write_text('[[kernel]]\nmatch = "attention"\nforbid = ["STL"]\n')
    done = run("check", "old.sass")
    assert (done.status, "no kernel matches the budget for 'attention'" in done.err) == (2, True)


def test_thresholds_for_all_kernels_and_for_one():
    def status(text, *flags):
        Path("sassperf.toml").write_text(text)
        return run("diff", "old.sass", "new.sass", *flags).status

    own = '[[kernel]]\nmatch = "scalar"\nthreshold = 30\n'
    assert (status(""), status("[check]\nthreshold = 30\n"), status(own)) == (1, 0, 0)
    assert (status(own.replace("scalar", "gemm")), status(own, "--threshold", 5)) == (1, 1)


def test_update_does_not_accept_a_broken_budget():
    assert run("check", "old.sass", "--baseline", "b.json", "--update", "--forbid", "FFMA").status == 1
    assert run("check", "new.sass", "--baseline", "b.json", "--update").status == 0
