"""The HTML page, in headless Chromium."""

import os
import re
import shutil

import pytest
from running import HOSTILE_NAME, SAMPLES, loop_listing, run

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs Chromium and chromedriver")
webdriver = pytest.importorskip("selenium.webdriver")

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1200"""
# The share of the first lane that has the colour of a CSS variable.
SHARE_OF_COLOUR = """
    const canvas = document.querySelector("canvas");
    const wanted = getComputedStyle(canvas).getPropertyValue(arguments[0]).trim();
    const {data} = canvas.getContext("2d").getImageData(124, 19, canvas.width - 124, 1);
    const hex = (byte) => byte.toString(16).padStart(2, "0");
    let found = 0;
    for (let at = 0; at < data.length; at += 4)
        found += "#" + [...data.slice(at, at + 3)].map(hex).join("") === wanted;
    return found / (data.length / 4);
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_page(*arguments):
        page = tmp_path / "page.html"
        assert run("explain", *arguments, "--format", "html", "--output", page).status == 0
        browser.get(page.as_uri())
        return lambda selector: browser.find_element("css selector", selector)

    yield open_page
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def shown_cycles(find):
    return tuple(map(int, re.findall(r"\d+", find("output").text)))


def test_the_gaps_in_the_tensor_pipe_show(browser, show):
    find = show(SAMPLES / "tile.sm_90.sass", "--warps", 4)
    assert browser.execute_script(SHARE_OF_COLOUR, "--gap") == pytest.approx(1 - 96 / 1536, abs=0.06)
    assert browser.execute_script(SHARE_OF_COLOUR, "--tensor") > 0.01
    assert len(browser.find_elements("css selector", ".listing tbody tr")) == 51
    assert "shared 100.0%" in " ".join(find(".cards").text.split())
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_zooming_and_panning(browser, show):
    find = show(SAMPLES / "tile.sm_90.sass", "--warps", 4)
    _, _, whole = shown_cycles(find)
    find("button[name=in]").click()
    first, last, _ = shown_cycles(find)
    assert last - first == pytest.approx(whole / 2, abs=1)

    webdriver.ActionChains(browser).drag_and_drop_by_offset(find("canvas"), -100, 0).perform()
    assert shown_cycles(find)[0] > first
    find("canvas").send_keys("+")
    first, last, _ = shown_cycles(find)
    assert last - first == pytest.approx(whole / 4, abs=1)

    find("button[name=all]").click()
    assert shown_cycles(find) == (0, whole, whole)
    wheel = "arguments[0].dispatchEvent(new WheelEvent('wheel', {deltaY: -40, ctrlKey: true, clientX: 600}))"
    browser.execute_script(wheel, find("canvas"))
    assert shown_cycles(find)[0] > 0


def test_a_block_tells_its_instruction_and_leads_to_its_row(browser, show):
    find = show(SAMPLES / "tile.sm_90.sass", "--warps", 4)
    canvas = find("canvas")
    first_lane = 25 - canvas.size["height"] // 2
    webdriver.ActionChains(browser).move_to_element_with_offset(canvas, 0, first_lane).click().perform()
    instruction = find(".chosen .code").text
    assert instruction.startswith("HMMA") and instruction in find(".tip").text


def test_a_name_stays_text(browser, show, tmp_path):
    listing = tmp_path / "<img src=x>.sass"
    listing.write_text(loop_listing(name=HOSTILE_NAME) + loop_listing("FADD R4, R4, R4", name="second"))
    find = show(listing)
    assert find("h1").text == HOSTILE_NAME
    assert HOSTILE_NAME in browser.title and HOSTILE_NAME in find("nav a").text
    assert browser.find_elements("css selector", "img, h1 *, nav a *") == []
    assert all("cycles 0 to" in each.text for each in browser.find_elements("css selector", "output"))
