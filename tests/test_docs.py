import re
import subprocess
import sys

from running import ROOT

from sassperf.assumptions import CODES


def test_refresh_finds_and_mends_stale_output(tmp_path):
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
    assert codes - set(CODES) == set()
    assert rows == set(CODES)


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name
