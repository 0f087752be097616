"""The HTML report, in headless Chromium."""

import datetime
import json
import shutil
import time

from browser import probe
from conftest import FIXTURE

HOSTILE = '</script><img src=x onerror="document.title=1">'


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


def test_a_roof_is_named_for_the_dtype_of_its_unit_and_not_of_the_tensors(fake, tmp_path):
    result = json.loads(FIXTURE.read_text())
    row = {**result["rows"][0], "bound": "compute", "flops": 1e9, "tflops": 1, "dims": {"dtype": "f32"}}
    result["rows"] = [
        {**row, "shape": unit, "details": {"unit": unit, "unit_dtype": dtype}}
        for unit, dtype in (("tensor cores", "bf16"), ("CUDA cores", "f32"))
    ]
    (tmp_path / "r.json").write_text(json.dumps(result))
    fake("report", "r.json", "-o", "report.html")
    script = 'return [...document.querySelectorAll(".roof + text")].map((node) => node.textContent);'
    assert sorted(probe(tmp_path / "report.html", script)) == ["bf16 tensor cores", "f32 CUDA cores"]


PLOTS = """
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const lines = (chart) => chart.querySelectorAll(".line").length;
    return {titles: all(".plot h2").map((node) => node.firstChild.textContent.trim()),
            charts: all(".charts svg").map((node) => [node.dataset.log, lines(node)]),
            cells: texts(".cell"), best: texts(".best"), tiles: texts(".tile"),
            maps: all("[aria-label='wrong elements']").length,
            dots: new Set(all("#roofline circle").map((node) => node.getAttribute("fill"))).size,
            broken: all("svg").some((node) => node.outerHTML.includes("NaN"))};
"""


def test_a_sweep_gets_plots_and_each_implementation_its_own_mean(fake, tmp_path):
    flags = ("--dims", "N=16:4096:x4", "--impl", "tuned,too_fast,skips_tail", "--iters", 2, "--rounds", 2)
    fake(*flags, "--html-out", "page.html", status=1)
    seen = probe(tmp_path / "page.html", PLOTS)
    assert seen["titles"] == ["toy over N"]
    assert seen["charts"] == [["xy", 4], ["xy", 3], ["xy", 3]]  # too_fast has no rate
    assert [tile.split(" over")[0] for tile in seen["tiles"][2:]] == [
        "2.50\u00d7toy tuned",
        "100.00\u00d7toy too_fast",
    ]
    assert (seen["dots"], seen["maps"], seen["broken"]) == (1, 5, False)


def test_a_sweep_over_two_macros_gets_a_heat_map(fake, tmp_path):
    fast, slow, wrong = fake.rows("--shape", "small", "--impl", "too_fast,tuned,writes_nan", status=1)
    result = fake.result("--shape", "small")
    variants = {"A=1+B=1": slow, "A=1+B=2": fast, "A=2+B=1": wrong, "A=2+B=2": slow}
    result["rows"] = [{**row, "impl": f"mine+{macros}"} for macros, row in variants.items()]
    (tmp_path / "in.json").write_text(json.dumps(result))
    fake("report", "in.json", "-o", "page.html")
    seen = probe(tmp_path / "page.html", PLOTS)
    assert (seen["cells"], seen["best"]) == (["wrong", "4", "0.1", "4"], ["0.1"])
    (summary,) = seen["tiles"][2:]
    assert "mine+A=1+B=2" in summary
    assert summary.endswith("best of 3 variants")


def test_a_set_of_problems_gets_its_shares(fake, tmp_path):
    result = fake.result("--shape", "small", "--impl", "tuned,reference,writes_nan,too_fast", status=1)
    result["rows"] = [
        {**row, "kernel": f"p{i}", "impl": "mine", "from_problem": True}
        for i, row in enumerate(result["rows"])
    ]
    (tmp_path / "in.json").write_text(json.dumps(result))
    fake("report", "in.json", "-o", "page.html")
    tiles = probe(tmp_path / "page.html", PLOTS)["tiles"]
    assert tiles[2:4] == ["75%mine: 3 of 4 problems right", "50%mine: 2 of 4 problems right and faster"]


def test_candidates_end_in_a_leaderboard_and_the_table_fits(fake, tmp_path):
    flags = ("--impl", "reference,tuned,writes_nan", "--iters", 2, "--rounds", 2, "--json-out", "out.json")
    table = fake(*flags, status=1).stdout
    assert table.partition("Leaderboard of toy")[2].splitlines()[2].split()[:2] == ["1", "tuned"]
    result = fake.read("out.json")
    ranks = {row["impl"]: row["details"].get("rank") for row in result["rows"]}
    assert ranks == {"tuned": 1, "reference": 2, "writes_nan": None}

    result["rows"][2]["message"] = "an exception in Python\nTraceback\n  File mine.py\nKeyError: 1"
    (tmp_path / "out.json").write_text(json.dumps(result))
    fake("report", "out.json", "-o", "page.html")
    places, folded, fits = probe(
        tmp_path / "page.html",
        """document.body.style.width = "1300px";
           const rows = document.getElementById("rows").closest("section");
           return [[...document.querySelectorAll(".leaderboard tr")].map((line) => line.textContent),
                   document.querySelector("summary").textContent, rows.scrollWidth <= rows.clientWidth];""",
    )
    assert places == ["1tuned2.50\u00d7winner", "2reference1.00\u00d7"]
    assert folded == "an exception in Python \u2026 KeyError: 1"
    assert fits


def test_a_traced_models_shapes_are_weighted_by_their_calls(fake, tmp_path):
    (tmp_path / "shapes.csv").write_text("name,N,calls,share\nrare,64,1,0.1\noften,128,30,0.6\n")
    table = fake("--shapes", "shapes.csv", "--iters", 2, "--rounds", 2, "--html-out", "page.html").stdout
    assert "Weighted by the model's calls: 2.50x" in table
    # A model does not run the plain baseline, so a speedup over that says nothing of the model.
    assert "whole model" not in table
    lines = probe(
        tmp_path / "page.html",
        'return [...document.querySelectorAll(".shares tr")].map((line) => line.textContent);',
    )
    assert [line.split("%")[0] for line in lines] == ["toy often30 call(s)60.0", "toy rare1 call(s)10.0"]
    (tmp_path / "shapes.csv").write_text("N,share\n64,60\n")
    assert "share must be a number from 0 to 1" in fake.refusal("--shapes", "shapes.csv")
