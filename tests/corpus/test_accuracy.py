"""Holds a fixed sample of the corpus to its accuracy. `python -m corpus.score` scores all of it."""

import gzip
import zlib
from functools import cache
from statistics import fmean

import pytest

from corpus.cases import SETS, read_cases
from corpus.predictions import predict
from corpus.scores import error, score, stall_agreements, wavefront_verdicts
from corpus.store import timed_loop

# In percent: the mean error of each set's sample, and the error of any one case in it.
LIMITS = {"measured": (3, 16), "extended": (4, 21), "published": (2, 8)}


def sample(name):
    """Two cases of each family, chosen by a hash so that nobody picks them."""
    by_family = {}
    for case in sorted(read_cases(name), key=lambda case: zlib.crc32(str(case).encode())):
        # Nsight Compute's counters are for 8 warps.
        if name != "measured" or case.warps == 8:
            by_family.setdefault(case.family, []).append(case)
    return [case for cases in by_family.values() for case in cases[:2]]


@cache
def predictions(name):
    return predict(sample(name))


@pytest.mark.parametrize("name", SETS)
def test_cycles(name):
    mean, worst = LIMITS[name]
    assert score(predictions(name)).mean <= mean
    assert [str(each.case) for each in predictions(name) if abs(error(each.cycles, each)) > worst] == []


def test_counters():
    measured = predictions("measured")
    assert score(measured).tensor_points <= 2
    assert fmean(stall_agreements(measured)) >= 0.9
    assert fmean(wavefront_verdicts(measured)) >= 0.95


def test_without_control_words():
    cases = [case for case in sample("measured") if case.family in ("apps", "gemm_mma", "mixed", "pipes")]
    assert score(predict(cases, stripped=True)).stripped <= 10


@pytest.mark.parametrize("name", SETS)
def test_every_case_has_its_kernel(name):
    listings = cache(lambda path: gzip.decompress(path.read_bytes()).decode())
    for case in read_cases(name):
        assert f"Function : {case.kernel}\n" in listings(case.path(".sass")), case


def test_the_timed_loop_of_a_specialised_kernel_is_the_consumers():
    (case,) = (
        case
        for case in read_cases("extended")
        if case.family == "specialised" and "pingpong_m64_n128" in case.kernel
    )
    listing = gzip.decompress(case.path(".sass").read_bytes()).decode()
    assert timed_loop(listing, case.kernel) == (0x630, 0x910)
