"""The manual's links lead somewhere, its commands are accepted, and its tables can be made again."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from conftest import PROBLEMS, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("kbench ")]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_run_as_far_as_this_machine_allows(page, kbench, doctor, tmp_path):
    for name in ("docs", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("ref.py", "sol.py"):
        (tmp_path / name).symlink_to(PROBLEMS / "backward/rms_norm.py")
    commands = commands_in(ROOT / page)
    assert len(commands) >= 4
    for words in commands:
        needs_gpu = words[0] != "new"
        status = 3 if needs_gpu and doctor.returncode else 1 if "BUG=unwritten_tail" in words else 0
        kbench(*(word for word in words if word != "--watch"), status=status)


def make_tables(page, kbench, *flags):
    script = [sys.executable, ROOT / "scripts/performance_tables.py", page.parent / "results", "--page", page]
    return subprocess.run([*script, "--kbench", kbench, *flags], check=False, capture_output=True, text=True)


def test_a_marked_table_is_made_from_its_result_file(fake, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- rows\nkbench --iters 2 --rounds 2 | toy\n-->\nstale\n<!-- end -->\nAfter\n")
    assert make_tables(page, fake.path).returncode == 0
    (result,) = (tmp_path / "results").iterdir()
    row = json.loads(result.read_text())["rows"][0]
    text = page.read_text()
    assert f"| {row['kernel_us']:.2f} | {row['baseline_us']:.2f} | {row['speedup']:.2f}\u00d7 |" in text
    assert re.fullmatch(r"Before\n<!-- rows.*Fake GPU, graph timer, cold cache.*\nAfter\n", text, re.DOTALL)
    assert "stale" not in text
    assert make_tables(page, "/bin/false").returncode == 0
    assert page.read_text() == text


def test_a_summary_keeps_baselines_apart_and_names_the_worst_shape(tmp_path):
    common = {"kernel": "toy", "timer": "graph", "cache": "cold", "kernel_us": 10}
    rows = [
        {**common, "shape": shape, "baseline": baseline, "speedup": speedup, "floor_us": floor_us}
        for shape, baseline, speedup, floor_us in [
            ("m1", "library", 8, 5),
            ("m2", "library", 0.5, 9),
            ("m3", "plain", 50, 7),
            ("left_out", "library", 0.1, 1),
        ]
    ]
    (tmp_path / "results").mkdir()
    result = {"complete": True, "device": "A GPU", "rows": rows}
    (tmp_path / "results/mode-full.json").write_text(json.dumps(result))
    page = tmp_path / "page.md"
    page.write_text("<!-- summary\nkbench --mode full | m* # Some\n-->\n<!-- end -->")
    assert make_tables(page, "/bin/false").returncode == 0
    text = page.read_text().replace("\u00d7", "x")
    assert "| Some | `library` | 2 | 2.00x | 0.50x (m2) | 8.00x | 50% to 90% |" in text
    assert "| Some | `plain` | 1 | 50.00x | 50.00x (m3) | 50.00x | 70% |" in text
    page.write_text(text.replace("m*", "n*"))
    assert "no row matches" in make_tables(page, "/bin/false").stderr


def test_figures_are_the_ranges_that_passing_tests_record(tmp_path):
    (tmp_path / "test_toy.py").write_text("""
def test_passes(record_property):
    for name, value in [("GPU", "A GPU"), ("Seconds", "10.0 9.5"), ("Rows", 3), ("Seconds", "9.7")]:
        record_property(name, value)
def test_fails(record_property):
    record_property("Seconds", 1)
    assert False
""")
    page = tmp_path / "page.md"
    page.write_text(f"<!-- figures\npytest {tmp_path}/test_toy.py -k passes\n-->\n<!-- end -->")
    assert make_tables(page, "/bin/false").returncode == 0
    assert "| Seconds | 9.5 to 10.0 |\n| Rows | 3 |\n\nA GPU: `pytest " in page.read_text()
    page.write_text(page.read_text().replace(" -k passes", ""))
    assert "did not pass" in make_tables(page, "/bin/false").stderr


def test_one_section_can_be_measured_alone(fake, tmp_path):
    page = tmp_path / "page.md"
    table = "<!-- rows\nkbench --iters 2 --rounds 2\n-->\nstale\n<!-- end -->\n"
    page.write_text(f"## First\n{table}## Second\n{table}")
    assert make_tables(page, fake.path, "--section", "Second").returncode == 0
    assert ["stale" in section for section in page.read_text().split("## Second")] == [True, False]
    assert "no section 'Third'" in make_tables(page, fake.path, "--section", "Third").stderr
