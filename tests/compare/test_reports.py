import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from building import ffmas, kernel, loop
from markdown_it import MarkdownIt
from running import SAMPLES, run

NAMES = [
    "<script>alert(1)</script>",
    "a`b``c",
    "a|b\\|c",
    "::error::ns::k",
    "[x](y) *z* @all &lt;",
    "a\x1b[2Jb",
]
OUR_TAGS = {"h3", "p", "table", "thead", "tbody", "tr", "th", "td", "ul", "li", "code"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def slowed(name, format, *flags):
    """The name is also that of a source file, so it turns up in the causes."""
    for file, size in (("old.sass", 10), ("new.sass", 30)):
        source = f'//## File "{file_of(name)}", line 7\n[B'
        Path(file).write_text(kernel(loop(*ffmas(size)), name=name).replace("[B", source, 1))
    return run("diff", "old.sass", "new.sass", "--format", format, *flags)


def file_of(name):
    return re.sub(r"[/\\]", "", name)


def shown(text):
    return text.replace("\x1b", "\\x1b")


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_markdown(name):
    text = slowed(name, "markdown").out
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    assert set(re.findall(r"<(\w+)", page)) <= OUR_TAGS
    cells = re.findall(r"<td[^>]*>(.*)</td>", page)
    assert (len(cells), html.unescape(cells[-1])) == (6, f"<code>{shown(name)}</code>")
    assert f"{shown(file_of(name))}:7" in html.unescape(re.sub(r"</?code>", "", page))
    assert not re.search(r"^\s*::|<script", text, re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_junit(name):
    suite = ElementTree.fromstring(slowed(name, "junit").out).find("testsuite")
    (case,) = suite
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("1", "1", "0")
    assert case.get("name") == f"{shown(name)}@sm_90"
    assert (case[0].tag, case[0].get("type"), list(case[0])) == ("failure", "regressed", [])
    assert shown(file_of(name)) in case[0].text


def test_json_has_the_promised_fields():
    done = slowed("k", "json")
    (change,) = done.document["kernels"]
    assert (done.status, done.document["schema"], done.document["errors"]) == (1, 1, [])
    promised = {"id": "k@sm_90", "name": "k", "input": "new.sass", "arch": "sm_90", "verdict": "regressed"}
    assert change.items() >= promised.items()
    assert (change["change"] > 1, change["basis"], change["causes"][0][:12]) == (
        True,
        "iteration",
        "changed work",
    )


def test_reports_are_written_even_if_nothing_could_be_compared():
    slowed("k", "table", "--report", "junit=out/r.xml", "--report", "markdown=r.md")
    assert "Failed: 1 regressed" in Path("r.md").read_text()
    done = run(
        "check", "new.sass", "--baseline", "none.json", "--report", "junit=out/r.xml", "--format", "json"
    )
    assert (done.status, done.document["errors"][0]["input"]) == (2, "none.json")
    assert "no such baseline" in ElementTree.parse("out/r.xml").find(".//error").get("message")


def test_an_error_outranks_a_regression():
    slowed("k", "table")
    with Path("new.sass").open("a") as file:
        file.write(kernel(["FFMA R1, ,"], name="broken"))
    done = run("diff", "old.sass", "new.sass")
    assert (done.status, "regressed" in done.out, "broken" in done.err) == (2, True, True)


def test_a_long_report_fits_a_comment():
    Path("old.sass").write_text("".join(kernel([], name=f"{'<>' * 60}{n}") for n in range(150)))
    Path("new.sass").write_text(kernel(loop(*ffmas(4))))
    text = run("diff", "old.sass", "new.sass", "--format", "markdown", "--jobs", 1).out
    assert (len(text) < 65536, "150 removed" in text, "more." in text) == (True, True, True)


def test_markdown_has_the_microseconds_that_the_terminal_has():
    steps = [SAMPLES / f"tutorial/step{n}.json" for n in (1, 3)]
    times = re.search(r"improved by [\d.]+%, [\d.]+ -> [\d.]+ us", run("diff", *steps).out)[0]
    assert times in run("diff", *steps, "--format", "markdown").out
