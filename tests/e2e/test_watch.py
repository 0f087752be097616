"""--watch."""

import contextlib
import signal
import subprocess
import time

import pytest
from conftest import PROBLEMS, TOY_SOURCE


@contextlib.contextmanager
def watching(program, *flags):
    """Gives a function that saves a file, and returns all that the run which follows prints."""
    with program.start(*flags, "--watch", stderr=subprocess.STDOUT) as process:

        def read_run(until="Watching"):
            lines = []
            while not (line := process.stdout.readline()).startswith(until):
                assert line, "".join(lines)
                lines.append(line)
            return "".join(lines)

        def save(name, text, until="Watching"):
            (program.folder / name).write_text(text)
            return read_run(until)

        save.read_rest = read_run

        try:
            read_run()
            yield save
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_it_follows_a_helper_and_outlasts_a_broken_save(anywhere, tmp_path):
    pytest.importorskip("torch")
    right = (PROBLEMS / "same_helper/a/helper.py").read_text()
    solution = (PROBLEMS / "same_helper/a/sol_a.py").read_text()
    (tmp_path / "helper.py").write_text(right)
    (tmp_path / "mine.py").write_text(solution)
    flags = (
        "--problem",
        PROBLEMS / "same_helper/ref.py",
        "--artifact",
        "mine.py",
        "--iters",
        2,
        "--rounds",
        2,
    )
    with watching(anywhere, *flags) as save:
        assert "1 wrong" in save("helper.py", right.replace("gelu", "relu"))
        assert "SyntaxError" in save("mine.py", "def (")
        assert "1 wrong" in save("mine.py", solution)
        mended = save("helper.py", right)
        assert "1 ok" in mended
        assert "%" in mended.partition("Since the last run")[2]


def test_it_follows_a_header_through_a_failed_compile(fake, tmp_path):
    (tmp_path / "mine.cu").write_text(TOY_SOURCE)
    (tmp_path / "factor.h").write_text("#define FACTOR undeclared")
    with watching(fake, "--shape", "small", "--check-only", "--artifact", "mine.cu") as save:
        assert "1 ok" in save("factor.h", "#define FACTOR 2")


@pytest.mark.timed
@pytest.mark.parametrize(("name", "most_seconds"), [("mine.py", 2.5), ("mine.cu", 5)])
def test_a_number_follows_a_save_quickly(gpu, tmp_path, record_figure, name, most_seconds):
    gpu("new", "--kernel", "geglu", "-o", name)
    starter, seconds = (tmp_path / name).read_text(), []
    with watching(gpu, "--artifact", name) as save:
        for digits in range(3):
            edited = starter.replace("0.044715", f"0.044715000{time.time_ns() % 10**6}{digits}")
            start = time.monotonic()
            assert "3 ok" in save(name, edited, until="Since the last run")
            seconds.append(time.monotonic() - start)
            save.read_rest()
    what = f"Seconds from saving the geglu starter `{name}` to its three rows, under `--watch`"
    record_figure(what, *(f"{one:.1f}" for one in seconds))
    assert sorted(seconds)[1] < most_seconds
