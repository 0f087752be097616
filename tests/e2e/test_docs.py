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


def test_a_marked_table_is_made_from_its_result_file(fake, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- kbench --iters 2 --rounds 2 | toy -->\nstale\n<!-- end -->\nAfter\n")
    script = [sys.executable, ROOT / "scripts/performance_tables.py", tmp_path / "results", "--page", page]
    subprocess.run([*script, "--kbench", fake.path], check=True, capture_output=True)
    (result,) = (tmp_path / "results").iterdir()
    row = json.loads(result.read_text())["rows"][0]
    text = page.read_text()
    assert f"| {row['kernel_us']:.2f} | {row['baseline_us']:.2f} | {row['speedup']:.2f}\u00d7 |" in text
    assert re.fullmatch(
        r"Before\n<!-- kbench .*Fake GPU, graph timer, cold cache.*\nAfter\n", text, re.DOTALL
    )
    assert "stale" not in text
    subprocess.run([*script, "--kbench", "/bin/false"], check=True)
    assert page.read_text() == text
