"""NVTX ranges: XLA marks each compilation, each execution of a module and each op with one."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxinspect._formats.limits import MAX_NESTING
from jaxinspect._formats.nsys.tables import Table
from jaxinspect._model.trace import LONGEST_PS, Codes, Ints, Mask

_DOMAIN = re.compile(r"(?:TSL|NCCL|cu[A-Z]+):")
_KEY = re.compile(r"(?:^|,)(hlo_op|hlo_module|module|program_id|name)=([^,]*)")


class Label(NamedTuple):
    """`TSL:Thunk:#name=jit(f)/sin,hlo_op=fusion.1#` is of the kind `Thunk`."""

    kind: str
    values: dict[str, str]

    @classmethod
    def of(cls, text: str) -> "Label":
        kind, _, rest = text.partition(":#")
        domain = _DOMAIN.match(kind)
        return cls(kind[domain.end() if domain else 0 :], dict(_KEY.findall(rest.rstrip("#"))))

    @property
    def program_id(self) -> int | None:
        text = self.values.get("program_id", "")
        return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


@dataclass(eq=False)
class Ranges:
    labels: list[Label]
    label: Codes
    """Index into `labels`."""
    start_ps: Ints
    end_ps: Ints
    thread: Ints
    id: Ints

    def of_kind(self, *prefixes: str) -> Mask:
        found: Mask = np.array([each.kind.startswith(prefixes) for each in self.labels])[self.label]
        return found


@dataclass(eq=False)
class Projected(Ranges):
    """Each lasts from the start of the first kernel that was launched in it to the last's end."""

    parent_id: Ints
    main_thread: int
    hosts_ids: bool
    """Whether `id` is that of the same range in the host's table."""

    @cached_property
    def parent(self) -> Ints:
        """The row of each one's parent, or -1."""
        order = np.argsort(self.id, kind="stable")
        at = np.append(order, -1)[np.searchsorted(self.id[order], self.parent_id)]
        return np.where((self.parent_id >= 0) & (self.id[at] == self.parent_id), at, -1)

    def ancestor(self, among: Mask, *, outermost: bool) -> Ints:
        """For each row: the nearest or the outermost of the marked rows around it, or -1."""
        found, rows = np.full(len(among), -1), np.arange(len(among))
        above = self.parent
        for _ in range(4 * MAX_NESTING):
            rows, above = rows[above >= 0], above[above >= 0]
            hit = among[above] & (outermost | (found[rows] < 0))
            found[rows[hit]] = above[hit]
            above = self.parent[above]
        return found


_BEFORE_2024_5 = ("Name", "Projected Start", "Projected Duration", "RangeId", "ParentId")
_FROM_2024_5 = ("Text", "Start", "End", "Range ID", "Parent ID")
"""The columns, by the version of Nsight Systems. Only the first's names hold their domain."""


def read_projected(path: Path) -> Projected:
    table = Table(path, [*_BEFORE_2024_5, *_FROM_2024_5, "PID", "TID"])
    older = _BEFORE_2024_5[1] in table
    name, *numbers = _BEFORE_2024_5 if older else _FROM_2024_5
    start, end, ids, parents = map(table.integers, numbers)
    label, texts = table.texts(name)
    start_ps = _picoseconds(start)
    end_ps = start_ps + _picoseconds(end) if older else np.maximum(_picoseconds(end), start_ps)
    known = ids[ids >= 0]
    return Projected(
        labels=[Label.of(text) for text in texts],
        label=label,
        start_ps=start_ps,
        end_ps=end_ps,
        thread=table.integers("TID"),
        id=ids,
        parent_id=parents,
        main_thread=int(table.integers("PID").max(initial=-1)),
        hosts_ids=older and len(np.unique(known)) == len(known),
    )


def read_host(path: Path) -> Ranges:
    table = Table(path, ["Name", "Start (ns)", "End (ns)", "TID", "RangeId"])
    label, texts = table.texts("Name")
    start, end = (_picoseconds(table.integers(edge)) for edge in ("Start (ns)", "End (ns)"))
    labels = [Label.of(text) for text in texts]
    # In Parquet the ids are pandas's index, which is no column if they only count up.
    ids = table.integers("RangeId") if "RangeId" in table else np.full(len(label), -1)
    return Ranges(labels, label, start, np.maximum(end, start), table.integers("TID"), ids)


def _picoseconds(nanoseconds: Ints) -> Ints:
    return np.clip(nanoseconds, 0, LONGEST_PS // 1000) * 1000
