"""The sentences that a report leads with. Backticks mark code."""

import re

from jaxinspect._analysis.analysis import Analysis
from jaxinspect._analysis.diff.comparison import Comparison
from jaxinspect._analysis.diff.tables.programs import PROGRAM_CHANGES
from jaxinspect._analysis.tables.devices import DEVICES, working_us
from jaxinspect._analysis.tables.findings import FINDINGS
from jaxinspect._analysis.tables.kernels import KERNELS
from jaxinspect._analysis.tables.lines import LINES
from jaxinspect._analysis.tables.ops import OPS
from jaxinspect._analysis.tables.programs import PROGRAMS, ProgramRow
from jaxinspect._units import counted, duration, flops, percent, size
from jaxinspect._views.chunks.python_time_data import slow_lines
from jaxinspect._views.summary.cells import place, shorten

_SHARES = {
    "trace": "tracing",
    "lower": "lowering",
    "compile": "compiling",
    "run": "running",
    "untraced": "running and Python",
    "python": "Python",
}


def main_program(analysis: Analysis) -> ProgramRow | None:
    """The one to open on: that which failed, was compiled for a target, or took the longest."""
    failed = _failed(analysis)
    targets = {program.key: program.record.target for program in analysis.programs}

    def rank(row: ProgramRow) -> tuple[bool, bool, bool, bool, bool, float, int]:
        time, total = row["time_us"] or 0, row["total_bytes"] or 0
        target = targets[row["program"]]
        too_large = bool(target and (target.refused or target.too_large))
        stuck = bool(target and target.failed)
        judged = bool(row["verdict"])
        return row["program"] in failed, too_large, stuck, not row["eager"], judged, time, total

    return max(PROGRAMS.rows(analysis), key=rank, default=None)


def wall_split(analysis: Analysis) -> list[tuple[str, float]]:
    """The shares of a live capture's wall time, each under its label."""
    shares, labels = analysis.summary.shares_us, dict(_SHARES)
    if analysis.recording.host_spans is None and any(e.record.target for e in analysis.programs):
        labels["untraced"] = "the target's compiler and Python"
    return [(label, shares[owner]) for owner, label in labels.items() if owner in shares]


def verdicts(analysis: Analysis) -> list[str]:
    """Whether programs fit their target, or what was asked of a device that ran out."""
    rows = PROGRAMS.rows(analysis)
    judged = [row for row in rows if row["verdict"] and not row["eager"]]
    found = [f"{row['name']} on {row['target']} {row['verdict']}." for row in judged]
    if not analysis.summary.out_of_memory:
        return found
    failed = _failed(analysis)
    parts = [
        f"{row['program']} needs {size(row['total_bytes'])}, of which "
        f"{size(row['argument_bytes'])} are its arguments."
        for row in rows
        if row["program"] in failed and row["total_bytes"] is not None
    ]
    usages = analysis.device_usage.values()
    if usage := max(usages, key=lambda each: each.end_bytes or 0, default=None):
        capacity = f" of {size(usage.capacity_bytes)}" if usage.capacity_bytes else ""
        parts.append(
            f"{usage.device} held {size(usage.start_bytes)}{capacity} before, "
            f"and {size(usage.end_bytes)} afterwards."
        )
    return [" ".join(parts), *found] if parts else found


def headline(analysis: Analysis) -> str:
    main, summary = main_program(analysis), analysis.summary
    name = f"`{shorten(main['name'], 60)}`" if main else ""
    if summary.out_of_memory:
        known = main and main["total_bytes"] is not None and main["program"] in _failed(analysis)
        needs = f": {name} needs {size(main['total_bytes'])}" if main and known else ""
        return f"Out of memory{needs}{_holder(analysis) if known else ''}"
    if nan := next((row for row in FINDINGS.rows(analysis) if row["rule"] == "nan"), None):
        return f"A value that is not finite first arises at {place(nan) or nan['program']}"
    if main and main["verdict"]:
        return f"{name} on {main['target']} {main['verdict']}"
    if is_memory_profile(analysis):
        return _alive(analysis)
    if main and not any(row["calls"] for row in PROGRAMS.rows(analysis)):
        if not analysis.recording.wall_us or main["target"]:
            return _not_run(analysis, main, name)
        return _where_time_went(analysis) + _holder(analysis)
    return _where_time_went(analysis) + _hottest(analysis)


def is_memory_profile(analysis: Analysis) -> bool:
    """Whether all that is known is which arrays were alive at one moment."""
    recording = analysis.recording
    return bool(recording.arrays) and recording.wall_us is None and not recording.programs


def _alive(analysis: Analysis) -> str:
    arrays = analysis.recording.arrays
    total, devices = sum(each.size_bytes for each in arrays), {each.device for each in arrays}
    text = f"{size(total)} in {counted(len(arrays), 'array')} on {counted(len(devices), 'device')}"
    for line in LINES.rows(analysis)[:1]:
        text += f"; {place(line)} made {size(line['peak_bytes'])}"
    return text


def _failed(analysis: Analysis) -> set[str]:
    """An asynchronous failure is raised after its call, but the request's size gives it away."""
    marked = {program.key for program in analysis.programs if program.record.failed}
    asked = re.search(r"allocat\w+ (\d+) bytes", analysis.recording.error or "")
    if marked or not asked:
        return marked
    rows = PROGRAMS.rows(analysis)
    able = [row["program"] for row in rows if (row["total_bytes"] or 0) >= int(asked[1])]
    return set(able) if len(able) == 1 else set()


def _not_run(analysis: Analysis, main: ProgramRow, name: str) -> str:
    others = len(analysis.programs) - 1
    subject = name + f" and {counted(others, 'other program')}" * bool(others)
    figures = [
        f"{flops(main['flops'])} a call" if main["flops"] else "",
        f"{size(main['peak_bytes'])} at the peak" if main["peak_bytes"] else "",
    ]
    state = f"for {main['target']}, not run" if main["target"] else "not run"
    return ": ".join(filter(None, [f"{subject}, {state}", ", ".join(filter(None, figures))]))


def _where_time_went(analysis: Analysis) -> str:
    if split := wall_split(analysis):
        wall = duration(analysis.summary.wall_us)
        if not analysis.programs and not analysis.recording.compilations:
            return f"{wall}, with no JAX program"
        label, time = max(split, key=lambda part: part[1])
        share = percent(time / sum(each for _, each in split))
        return f"{wall}: {share} {'in ' * label.endswith('Python')}{label}"
    devices = [row for row in DEVICES.rows(analysis) if row["idle_us"] is not None]
    busy = [time for row in devices if (time := working_us(row))]
    if not busy:
        return "This trace has no work on any device" if analysis.traces else "Nothing was recorded"
    span = max((row["idle_us"] or 0) + working_us(row) for row in devices)
    share = percent(sum(busy) / len(busy) / span)
    return f"{duration(span)} on {counted(len(busy), 'device')}: {share} busy"


def _hottest(analysis: Analysis) -> str:
    lines = LINES.rows(analysis)
    split = dict(wall_split(analysis))
    if split and max(split, key=split.__getitem__) == "Python":
        for slow in slow_lines(analysis)[:1]:
            return f"; {place(slow)} spends ≈{duration(slow['time_us'])} {slow['activity']}"
    if lines and lines[0]["time_us"] and lines[0]["line"] is not None:
        time = "≈" * lines[0]["estimated"] + duration(lines[0]["time_us"])
        if sum(bool(row["compute_us"]) for row in DEVICES.rows(analysis)) > 1:
            # Summed over devices, it could be longer than the run.
            share = lines[0]["time_us"] / sum(row["time_us"] or 0 for row in lines)
            time = f"{percent(share)} of op time"
        return f"; hottest is {place(lines[0])}, {time}"
    ops = [(row["op"], row["self_us"]) for row in OPS.rows(analysis)]
    if not any(time_us for _, time_us in ops):
        ops = [(row["short_name"], row["time_us"]) for row in KERNELS.rows(analysis)]
    name, time_us = max(ops, key=lambda each: each[1] or 0, default=("", None))
    if time_us:
        return f"; hottest is `{shorten(name, 48)}`, {duration(time_us)}"
    return ""


def _holder(analysis: Analysis) -> str:
    line = max(LINES.rows(analysis), key=lambda row: row["peak_bytes"] or 0, default=None)
    if not line or not line["peak_bytes"]:
        return ""
    return f"; {place(line)} holds {size(line['peak_bytes'])} at the peak"


def change(before: float | None, after: float | None) -> str | None:
    if not before or after is None:
        return None
    ratio = after / before
    if ratio >= 2 or 0 < ratio <= 0.5:
        return f"×{ratio:.3g}" if ratio > 1 else f"÷{1 / ratio:.3g}"
    return "0%" if ratio == 1 else f"{'+' if ratio > 1 else '−'}{percent(abs(ratio - 1))}"


def diff_headline(comparison: Comparison) -> str:
    rows = [
        row for row in PROGRAM_CHANGES.rows(comparison) if row["status"] not in ("added", "removed")
    ]
    if not (row := next((each for each in rows if not each["eager"]), rows[0] if rows else None)):
        return "No program is in both reports"
    parts = []
    before, after = row["time_us_before"], row["time_us_after"]
    if before and after:
        ratio = max(before, after) / min(before, after)
        verdict = "within noise" if row["within_noise"] else f"{ratio:.3g}× {row['status']}"
        parts.append(f"{duration(before)} → {duration(after)} a call, {verdict}")
    before, after = row["total_bytes_before"], row["total_bytes_after"]
    if before and after:
        parts.append(f"memory {size(before)} → {size(after)}" if before != after else "same memory")
    return f"`{shorten(row['name'], 60)}`: {'; '.join(parts) or row['status']}"
