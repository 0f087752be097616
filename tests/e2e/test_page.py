"""The HTML report, in headless Chromium."""

import datetime
import html
import json
import re
import shutil
import subprocess
import time

import pytest
from conftest import FIXTURE

HOSTILE = '</script><img src=x onerror="document.title=1">'


def probe(page, script):
    """Runs `script` after the page's own, and returns its value."""
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    answer = f"document.body.dataset.answer = JSON.stringify((() => {{ {script} }})());"
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("</body>", f"<script>{answer}</script></body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={page.parent / 'profile'}", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'data-answer="([^"]*)"', dom)[1]))


def write_nights(folder, nights, row_count):
    result = json.loads(FIXTURE.read_text())
    rows = result["rows"]
    result["rows"] = [{**rows[i % len(rows)], "shape": f"shape{i}"} for i in range(row_count)]
    result["environment"]["started"] = "@started@"
    text = json.dumps(result, separators=(",", ":"))
    folder.mkdir()
    for night in range(nights):
        day = datetime.date(2020, 1, 1) + datetime.timedelta(night)
        (folder / f"{night}.json").write_text(text.replace("@started@", f"{day}T02:00:00Z"))


def test_the_page_puts_failures_first_filters_and_keeps_names_as_text(fake, tmp_path):
    (tmp_path / "shapes.json").write_text(json.dumps([{"name": HOSTILE, "N": 9}]))
    flags = ("--shapes", "shapes.json", "--impl", "reference,tuned,writes_nan", "--iters", 2, "--rounds", 4)
    for night, slowdown in enumerate(("1", "1", "1.5")):
        fake(*flags, "--json-out", f"runs/{night}.json", env={"TOY_KERNEL_SLOWDOWN": slowdown}, status=1)
    (tmp_path / "runs/torn.json").write_text("{")
    assert "left out runs/torn.json" in fake("report", "runs", "-o", "report.html").stderr
    seen = probe(
        tmp_path / "report.html",
        """
        const all = (selector) => [...document.querySelectorAll(selector)];
        const background = () => getComputedStyle(document.body).backgroundColor;
        const texts = (selector) => all(selector).map((node) => node.textContent);
        const seen = {states: texts(".row td:nth-child(3)"), images: all("img").length, light: background(),
                      marks: all(".regression").length, dots: all("#roofline circle").length};
        byId("theme").click();
        seen.dark = background();
        byId("search").value = "slower";
        byId("search").dispatchEvent(new Event("input", {bubbles: true}));
        all(".row button")[0].click();
        return {...seen, names: texts(".row button"), repro: texts("code")[0]};
        """,
    )
    assert seen["states"] == ["wrong", "slower", "ok"]
    assert (seen["images"], seen["marks"], seen["dots"]) == (0, 1, 2)
    assert seen["light"] != seen["dark"]
    assert seen["names"] == [f"toy {HOSTILE} tuned"]
    assert seen["repro"].startswith("kbench --kernel toy --shapes shapes.json")


def test_a_year_of_nights_builds_and_opens_quickly(kbench, tmp_path):
    write_nights(tmp_path / "runs", 365, 200)
    started = time.monotonic()
    kbench("report", "runs", "-o", "report.html")
    build_s = time.monotonic() - started
    shutil.rmtree(tmp_path / "runs")
    rows, open_ms = probe(
        tmp_path / "report.html", "document.body.offsetHeight; return [rows.length, performance.now()];"
    )
    print(f"built in {build_s:.1f} s, opened in {open_ms / 1e3:.2f} s")
    assert rows == 200
    assert build_s < 10
    assert open_ms < 3000
