"""The `kbench` fixture, which collects the rows of a test run."""

import contextlib
import hashlib
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pytest

from . import api
from ._job import Function
from ._library import Json
from ._turns import Turns
from .errors import Error
from .results import Result, Row, join_results

Outcome = TypeVar("Outcome", Row, Result)


class Collector:
    """One for each process of a test run."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.results: list[Json] = []
        self.turns: Turns | None = None
        self.locks: tempfile.TemporaryDirectory[str] | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self.locks = self.locks or tempfile.TemporaryDirectory(prefix="kbench-")
        node.workerinput["kbench_locks"] = self.locks.name

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        locks = getattr(self.config, "workerinput", {}).get("kbench_locks")
        is_used = any("kbench" in getattr(item, "fixturenames", ()) for item in session.items)
        if locks and is_used and not self.config.getoption("kbench_check_only"):
            # Workers that were each given their own GPU need not wait for one another.
            folder = Path(locks, hashlib.sha256(os.environb.get(b"CUDA_VISIBLE_DEVICES", b"")).hexdigest())
            folder.mkdir(parents=True, exist_ok=True)
            self.turns = Turns(folder)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None]:
        with self.turns.shared() if self.turns else contextlib.nullcontext():
            yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.results += json.loads(getattr(node, "workeroutput", {}).get("kbench", "[]"))

    def joined(self) -> Result:
        """A result file takes each row's identity once, so repeats are numbered."""
        result = join_results(sorted(self.results, key=lambda one: one["rows"][0]["kernel"])).to_dict()
        counts: dict[tuple[str, ...], int] = {}
        for place, row in enumerate(result["rows"]):
            identity = tuple(row[key] for key in ("kernel", "shape", "impl", "baseline", "timer", "cache"))
            counts[identity] = counts.get(identity, 0) + 1
            if counts[identity] > 1:
                result["rows"][place] = {**row, "shape": f"{row['shape']}#{counts[identity]}"}
        return Result(result)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["kbench"] = json.dumps(self.results)
        elif self.results and (path := self.config.getoption("kbench_json")):
            is_complete = exitstatus != pytest.ExitCode.INTERRUPTED
            Result({**self.joined().to_dict(), "complete": is_complete}).save(path)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.results:
            terminalreporter.section("kbench")
            terminalreporter.write_line(repr(self.joined()))

    def pytest_unconfigure(self) -> None:
        if self.turns:
            self.turns.close()
        if self.locks:
            self.locks.cleanup()


COLLECTOR = pytest.StashKey[Collector]()


class Fixture:
    """kbench's four functions. Their rows are named after the test, and kept, wrong ones too."""

    def __init__(self, collector: Collector, test: str) -> None:
        self._collector = collector
        self._test = test

    def _keep(self, outcome: Row | Result) -> None:
        result = outcome._result if isinstance(outcome, Row) else outcome.to_dict()
        rows = [{**row, "repro": f"pytest {shlex.quote(self._test)}"} for row in result["rows"]]
        self._collector.results.append({**result, "rows": rows})

    def _run(self, run: Callable[..., Outcome], arguments: tuple[Any, ...], keywords: Json) -> Outcome:
        __tracebackhide__ = True
        keywords = {"name": self._test, **keywords}
        if self._collector.config.getoption("kbench_check_only"):
            keywords["check_only"] = True
        turns = None if keywords.get("check_only") else self._collector.turns
        try:
            with turns.alone() if turns else contextlib.nullcontext():
                outcome = run(*arguments, **keywords)
        except Error as error:
            if error.row:
                self._keep(error.row)
            raise
        self._keep(outcome)
        return outcome

    def bench(self, function: Function, reference: Function, /, *arguments: Any, **keywords: Any) -> Row:
        __tracebackhide__ = True
        return self._run(api.bench, (function, reference, *arguments), keywords)

    def check(self, function: Function, reference: Function, /, *arguments: Any, **keywords: Any) -> Row:
        __tracebackhide__ = True
        return self.bench(function, reference, *arguments, **{**keywords, "check_only": True})

    def time(self, function: Function, /, *arguments: Any, **keywords: Any) -> Row:
        __tracebackhide__ = True
        return self._run(api.time, (function, *arguments), keywords)

    def sweep(
        self,
        functions: Function | Mapping[str, Function],
        reference: Function,
        make_inputs: Callable[..., Any],
        /,
        **keywords: Any,
    ) -> Result:
        """Unlike kbench.sweep, this fails its test when a row fails."""
        __tracebackhide__ = True
        result = self._run(api.sweep, (functions, reference, make_inputs), keywords)
        if failed := [row for row in result if row.status not in ("ok", "unsupported")]:
            pytest.fail("\n".join(f"{row.shape}: {row.message}" for row in failed))
        return result


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kbench")
    group.addoption(
        "--kbench-json", metavar="FILE", help="write the rows of the kbench fixture as a result file"
    )
    group.addoption("--kbench-check-only", action="store_true", help="check kernels, and time nothing")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[COLLECTOR] = Collector(config)
    config.pluginmanager.register(config.stash[COLLECTOR])


@pytest.fixture
def kbench(request: pytest.FixtureRequest) -> Fixture:
    return Fixture(request.config.stash[COLLECTOR], request.node.nodeid)
