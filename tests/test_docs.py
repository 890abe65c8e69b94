import re
import runpy
import subprocess
import sys

import pytest
from running import ROOT, SAMPLES, run

from sassperf.assumptions import CODES
from sassperf.cli import VERBS
from sassperf.core import _native
from sassperf.core.guesses import code_of


def test_refresh_finds_and_fixes_stale_output(tmp_path):
    page = tmp_path / "page.md"
    untouched = "```console\n$ nvcc kernel.cu\n```\n"
    page.write_text(
        untouched + "```console\n$ sassperf estimate samples/tile.sm_90.sass | head -1\nold\n```\n"
    )

    def refresh(*flags):
        return subprocess.run([sys.executable, ROOT / "docs/refresh.py", page, *flags]).returncode

    assert (refresh("--check"), refresh()) == (1, 0)
    assert page.read_text().startswith(untouched)
    assert page.read_text().endswith("head -1\nvoid tile_product<64>(__half const*, float*, int)\n```\n")


def test_every_assumption_code_is_listed_and_has_a_row():
    rows = set(re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/assumptions.md").read_text(), re.M))
    source = "".join(path.read_text() for path in (ROOT / "sassperf").rglob("*.py"))
    codes = set(re.findall(r'(?:Assumption|guesses\.add)\(\s*"([\w-]+)"', source))
    assert len(codes) > 5
    codes |= set(map(code_of, _native.Guess))
    assert codes - set(CODES) == set()
    assert rows == set(CODES)


def test_the_model_names_only_constants_and_experiments_that_exist():
    sources = [ROOT / "arch_tables/sm_90.toml", ROOT / "arch_tables/h100-sxm.toml"]
    constants = {name for path in sources for name in re.findall(r"^(\w+) =", path.read_text(), re.M)}
    loops = "".join(path.read_text() for path in ROOT.glob("corpus/rules/experiments/*.py"))
    results = {path.name.partition(".")[0] for path in ROOT.glob("corpus/rules/launches/results/*")}
    known = constants | set(re.findall(r"^def (\w+)", loops, re.M)) | results
    names = set(re.findall(r"`([a-z0-9]+(?:_[a-z0-9]+)+)`", (ROOT / "docs/model.md").read_text()))
    assert len(names) > 20
    assert names - known <= {"l2_sectors"}


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(ROOT / "docs/reference.py")["reference"]()


@pytest.mark.parametrize("verb", VERBS)
def test_the_reference_has_every_flag(verb, reference):
    flags = set(re.findall(r"^  (?:-\w(?: \S+)?, )?(--[\w-]+)", run(verb, "--help").out, re.M)) - {"--help"}
    assert flags and f"## sassperf {verb}\n" in reference
    assert (
        flags - set(re.findall(r"--[\w-]+", " ".join(re.findall(r"^\| `(.*?)`", reference, re.M)))) == set()
    )


def test_no_two_sections_of_the_reference_share_a_heading(reference):
    headings = re.findall(r"^#+ (.*)", reference, re.M)
    assert len(headings) == len(set(headings)) > 20


def keys_in(value, name=""):
    """Without those of the maps whose keys are the model's own names."""
    if isinstance(value, list):
        return set().union(*(keys_in(each, name) for each in value))
    if not isinstance(value, dict) or name in ("stalls", "bounds", "pipe_loads", "loads", "metadata"):
        return set()
    return set(value).union(*(keys_in(each, key) for key, each in value.items()))


@pytest.mark.parametrize("verb", ["estimate --view details", "explain", "lint", "diff {}"])
def test_the_reference_has_every_json_field(verb, reference):
    listing = SAMPLES / "tile.sm_90.sass"
    keys = keys_in(
        run(*(each.format(listing) for each in verb.split()), listing, "--format", "json").document
    )
    assert len(keys) > 20
    assert [key for key in keys if f"`{key}`" not in reference] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("*/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
