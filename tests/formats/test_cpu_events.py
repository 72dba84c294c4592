"""The orders of events in which a CPU op's own duration, or its end mark, misleads."""

import pytest
from synthetic.nvidia import STEP_HLO, chain
from synthetic.xspace import XSpace

import jaxinspect

WAIT = "ThunkExecutor::Execute (wait for completion)"
TASK = "ThreadpoolListener::StartRegion"
INDEPENDENT = chain("a:sine", "b:tanh").replace("fusion(a)", "fusion(x)")


class Cpu:
    def __init__(self, hlo):
        self.hlo, self.space, self.links = hlo, XSpace(), {}
        self.event = self.space.plane("/host:CPU").event

    def start(self, lane, op, at, duration):
        link = self.links[op] = len(self.links) + 1
        program = {"hlo_module": self.hlo.split()[1][:-1], "program_id": 1, "run_id": 5}
        self.event(lane, op, at, duration, hlo_op=op, _p=link, **program)

    def mark(self, lane, op, at):
        self.event(lane, f"end: {op}", at, _c=self.links[op])

    def run(self, lane, op, at, duration):
        self.start(lane, op, at, duration)
        self.mark(lane, op, at + duration - 0.5)

    def ops(self, folder, form):
        data = self.space.encode() if form == "xspace" else self.space.json().encode()
        (folder / "trace").write_bytes(data)
        (folder / "module").write_text(self.hlo)
        report = jaxinspect.load(folder / "trace", folder / "module")
        return {row["op"]: row["time_us"] for row in report.ops if row["calls"]}


pytestmark = pytest.mark.parametrize("form", ["xspace", "json"])


def test_an_op_ends_with_its_mark_on_another_thread(tmp_path, form):
    cpu = Cpu(chain("a:sine"))
    cpu.start("main", "a", 10, 2)
    cpu.mark("pool", "a", 4010)
    assert cpu.ops(tmp_path, form) == {"a": 4000}


@pytest.mark.parametrize("hlo", [chain("a:sine", "b:tanh"), INDEPENDENT], ids=["user", "other"])
def test_a_mark_that_comes_after_the_next_op(tmp_path, form, hlo):
    cpu = Cpu(hlo)
    cpu.start("main", "a", 10, 2)
    cpu.event("pool", TASK, 15)
    cpu.run("pool", "b", 4010, 177_000)
    cpu.mark("pool", "a", 184_000)
    assert cpu.ops(tmp_path, form) == {"a": 4000, "b": 177_000}


def test_the_earliest_of_three_bounds_as_in_the_worked_example(tmp_path, form):
    hlo = chain("sin:sine", "dot:tanh", "add:abs").replace("fusion(sin)", "fusion(x)")
    cpu = Cpu(hlo)
    cpu.start("main", "dot", 0, 2)
    cpu.event("pool", TASK, 3)
    cpu.run("pool", "sin", 51, 4)
    cpu.run("pool", "add", 56, 24)
    cpu.mark("pool", "dot", 81)
    assert cpu.ops(tmp_path, form) == {"dot": 51, "sin": 4, "add": 24}


def test_an_op_that_runs_beside_another_does_not_end_it(tmp_path, form):
    cpu = Cpu(INDEPENDENT)
    cpu.start("main", "a", 10, 2)
    cpu.event("pool", TASK, 15)
    cpu.run("main", "b", 20, 100)
    cpu.mark("pool", "a", 4010)
    assert cpu.ops(tmp_path, form) == {"a": 4000, "b": 100}


@pytest.mark.parametrize(("lane", "at", "expected"), [("main", 20, 5000), ("pool", 4010, 4000)])
def test_a_mark_that_came_after_the_trace_stopped(tmp_path, form, lane, at, expected):
    cpu = Cpu(INDEPENDENT)
    cpu.start("main", "a", 10, 2)
    cpu.event("pool", TASK, 15)
    cpu.run(lane, "b", at, 900)
    cpu.event("main", WAIT, 1000, 4010)
    assert cpu.ops(tmp_path, form) == {"a": expected, "b": 900}


def test_a_loop_that_was_running_when_the_trace_stopped(tmp_path, form):
    cpu = Cpu(STEP_HLO)
    cpu.run("main", "gemm_fusion_dot", 10, 30)
    cpu.run("main", "wrapped_sine", 40, 5)
    assert cpu.ops(tmp_path, form) == {"while.8": 35, "gemm_fusion_dot": 30, "wrapped_sine": 5}
