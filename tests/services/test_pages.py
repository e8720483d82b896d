"""Both pages in a real browser. Every test also fails on a console error or an outside request."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages import HOSTILE_SHOWN, hostile_readings
from tests.streams import json_lines, readings, shifted, start
from tests.waiting import free_port

EXAMPLE = Path(__file__).parents[2] / "examples" / "pump_readings.py"
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PAINTED = """canvas => {
    const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(image.data.buffer)).size;
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    pages, problems = [], []

    def open_page(url, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.problems = problems
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(url) or problems.append(asked.url))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def report(tmp_path, visit):
    def make(text, *flags, **options):
        out = tmp_path / "report.html"
        process = start("report", "-", "--out", out, *flags, stdin=subprocess.PIPE)
        process.communicate(text.encode())
        assert process.returncode == 0
        return visit(out.as_uri(), **options)

    return make


@contextmanager
def monitor(*flags):
    """Yields the live page's URL, and the process, which reads its stdin."""
    port = free_port()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with start("run", "--listen", port, *flags, **pipes) as process:
        try:
            assert any(b"serving" in line for line in process.stderr)
            yield f"http://127.0.0.1:{port}/", process
        finally:
            process.kill()


def feed(process, records):
    process.stdin.write(json_lines(records).encode())
    process.stdin.flush()


def tile(page, name):
    return (
        page.locator("#tiles > div")
        .filter(has=page.get_by_text(name, exact=True))
        .locator(".figure")
    )


def check_hostile_text(page):
    expect(page.locator("#key-list td").first).to_have_text(HOSTILE_SHOWN)
    expect(page.locator("#timeline .caption b").nth(1)).to_have_text(f"load {HOSTILE_SHOWN}")
    page.locator("#incident-list tr", has_text="record 500").click()
    expect(page.locator("#detail h2")).to_have_text(f"Incident on {HOSTILE_SHOWN}")
    expect(page.locator("#detail td.novel").first).to_have_text(HOSTILE_SHOWN)
    assert page.locator("script").count() == 2


def test_the_examples_report_can_be_explored(report):
    page = report(subprocess.check_output([sys.executable, EXAMPLE], text=True), "--truth", "fault")
    expect(tile(page, "Records")).to_have_text("2,880")
    expect(tile(page, "Events caught")).to_have_text("4")
    assert float(tile(page, "ROC-AUC").inner_text()) > 0.9
    own_budget = page.locator('#budgets tr[aria-current="true"] td').nth(1)
    expect(own_budget).to_have_text(tile(page, "Incidents").inner_text())
    colours = [canvas.evaluate(PAINTED) for canvas in page.locator("#timeline canvas").all()]
    assert len(colours) == 5
    assert min(colours) > 50

    surge = page.locator("#incident-list tr", has_text="2025-03-04 09:10")
    surge.click()
    expect(page.locator("#detail td").first).to_have_text("current")
    expect(page.locator("#detail")).to_contain_text("Nearest normal records")
    page.keyboard.press("ArrowUp")
    expect(surge).to_have_attribute("aria-current", "false")

    chart = page.locator("#timeline .u-over").first
    width = chart.bounding_box()["width"]
    at = lambda share: {"x": share * width, "y": 40}  # noqa: E731
    chart.click(position=at(1991 / 2879))
    expect(surge).to_have_attribute("aria-current", "true")
    chart.drag_to(chart, source_position=at(0.5), target_position=at(0.6))
    chart.hover(position=at(0.002))
    readout = page.locator("#timeline .caption .note").first
    expect(readout).to_contain_text("record 1,4")
    page.get_by_text("Reset zoom").click()
    chart.hover(position=at(0.004))
    expect(readout).to_contain_text("warm-up")


def test_an_adopted_shift_with_no_novel_record_reads_as_one(report):
    flags = "--alert-rate", "1e-300", "--adapt-after", "200", "--false-alarm-every", "10000000"
    page = report(json_lines(shifted(1600, range(1000, 1600), by=3)), *flags)
    expect(page.locator("#settings")).to_contain_text("a false alarm every 10,000,000 records")
    expect(page.locator("#detail")).to_contain_text("now taken as normal")
    expect(page.locator("#detail")).to_contain_text("no single record novel")


def test_the_report_shows_users_text_as_text_and_fits_a_phone(report):
    phone = {"viewport": {"width": 380, "height": 700}, "color_scheme": "dark"}
    page = report(json_lines(hostile_readings()), "--key", "host", **phone)
    check_hostile_text(page)
    page.locator("#key-list td").first.click()
    expect(page.locator("#timeline-title")).to_have_text(f"Timeline of {HOSTILE_SHOWN}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize(
    ("records", "said"),
    [
        ([{"level": 1.0}], "Warm-up never ended"),
        ([{"level": 1e-30, "ts": 1.7e9}] * 300, "No incident"),
        ([{"vector": [0.5] * 32, "ts": 1.7e9 - n} for n in range(300)], "No incident"),
    ],
)
def test_a_report_with_little_to_draw_says_so(report, records, said):
    page = report(json_lines(records))
    expect(page.locator("#incident-list")).to_contain_text(said)
    expect(page.locator("#budgets")).to_be_visible()


@pytest.mark.parametrize(("put_back", "dated"), [(10, True), (500, False)])
def test_the_axis_keeps_its_dates_unless_times_go_far_back(report, put_back, dated):
    minutes = [n - put_back * (n >= 500) for n in range(1000)]
    page = report(json_lines({"level": 1.0, "ts": 1.7e9 + 60 * minute} for minute in minutes))
    assert ("The axis counts records" not in page.inner_text("#timeline-note")) == dated


def test_the_pages_policy_stops_any_other_script(report):
    page = report(json_lines(readings(10)))
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate(
            "document.body.append(Object.assign("
            "document.createElement('script'), {textContent: 'window.ran = true'}))"
        )
    assert page.evaluate("window.ran") is None
    page.problems.pop()


def test_the_live_page_follows_a_hundred_keys_and_says_when_the_monitor_is_gone(visit):
    records = readings(15_000, hosts=100, spikes=[14_990])
    culprit = records[14_990]["host"]
    with monitor("--key", "host", "--false-alarm-every", "10000000") as (url, process):
        page = visit(url)
        expect(tile(page, "Warm-up")).to_have_text("Waiting")
        feed(process, records[:1000])
        expect(tile(page, "Warm-up")).to_have_text("Learning")
        feed(process, records[1000:])
        expect(tile(page, "Keys")).to_have_text("100")
        expect(page.locator("#key-list td").first).to_have_text(culprit)
        expect(page.locator("#key-list tbody tr")).to_have_count(100)
        page.locator("#key-list td").first.click()
        expect(page.locator("#timeline-title")).to_have_text(f"Timeline of {culprit}")
        expect(page.locator("#incident-list tbody tr").first).to_contain_text("open")
        expect(page.locator("#detail td").first).to_have_text("load")
        feed(process, [record | {"host": culprit} for record in records[:60]])
        expect(page.locator("#incident-list tbody tr").first).to_contain_text("closed")
        expect(tile(page, "Health")).to_have_count(0)
        feed(process, [{"load": 0.1}] * 100)
        expect(tile(page, "Health")).to_have_text("Failing")
        assert page.problems == []
    expect(page.locator("#status")).to_contain_text("no answer")
    page.close()
    page.problems[:] = [problem for problem in page.problems if "net::ERR_" not in problem]


def test_the_live_page_shows_users_text_as_text(visit):
    with monitor("--key", "host") as (url, process):
        feed(process, hostile_readings())
        page = visit(url)
        check_hostile_text(page)
        page.locator("#key-list td").first.click()
        expect(page.locator("#timeline-title")).to_have_text(f"Timeline of {HOSTILE_SHOWN}")
        expect(page.locator("#timeline .caption")).to_have_count(2)
        page.close()
