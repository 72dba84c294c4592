"""The `hosts` table: each host's share of the work and of the waiting, and the straggler."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypedDict

from jaxinspect._analysis.context import Context
from jaxinspect._analysis.tables.declaration import DeclaredTable, NotInViewer
from jaxinspect._analysis.tables.devices import DeviceRow, timed_rows, working_us
from jaxinspect._analysis.timing.arrays import PS_PER_US, sums
from jaxinspect._analysis.timing.waits import waits
from jaxinspect._units import duration

_MARGIN = 0.05
"""A straggler holds the others up for at least this share of their busy time."""


class HostRow(TypedDict):
    """One row for each host, if there are several.

    Times are summed over its devices. [Many hosts](hosts.md) says how the waiting is found.
    """

    host: str
    """Its name. Processes of one machine are `node3#0` and `node3#1`."""
    devices: int
    """How many of its devices did any work."""
    compute_us: float | None
    """The time in which they computed."""
    collective_us: float | None
    """The time in collectives, while they did not compute."""
    copy_us: NotInViewer[float | None]
    """The time in copies, while they did nothing else."""
    idle_us: float | None
    """The time in which they did nothing."""
    wait_us: float | None
    """The time that they waited in collectives for other devices to arrive."""
    straggler: bool
    """Whether it is the host that the others wait for."""


def _rows(context: Context) -> list[HostRow]:
    timing = context.timing
    if len({device.host for device in timing.devices}) < 2:
        return []
    runs, wait = waits(timing)
    known = wait >= 0
    waited = sums(runs.device[known], wait[known], len(timing.devices)) / PS_PER_US
    wait_us = {d.label: each for d, each in zip(timing.devices, waited.tolist(), strict=True)}
    by_host: dict[str, list[DeviceRow]] = defaultdict(list)
    for row in timed_rows(timing):
        by_host[row["host"] or ""].append(row)
    rows = []
    for host, devices in by_host.items():
        used = [row for row in devices if working_us(row)]
        rows.append(
            HostRow(
                host=host,
                devices=len(used),
                compute_us=_total(row["compute_us"] for row in used),
                collective_us=_total(row["collective_us"] for row in used),
                copy_us=_total(row["copy_us"] for row in used),
                idle_us=_total(row["idle_us"] for row in used),
                wait_us=_total(wait_us[row["device"]] for row in used) if known.any() else None,
                straggler=False,
            )
        )
    _mark_straggler([row for row in rows if row["devices"]])
    return rows


def _total(times: Iterable[float | None]) -> float | None:
    known = [time for time in times if time is not None]
    return sum(known) if known else None


def _per_device(row: HostRow, *times: float | None) -> float:
    return (_total(times) or 0.0) / row["devices"]


def _mark_straggler(rows: list[HostRow]) -> None:
    """The host that waits least is the one waited for. Without collectives, it is the busiest."""
    if len(rows) < 2:
        return
    busy = [
        _per_device(row, row["compute_us"], row["collective_us"], row["copy_us"]) for row in rows
    ]
    slack = [-each for each in busy]
    if rows[0]["wait_us"] is not None:
        slack = [_per_device(row, row["wait_us"]) for row in rows]
    ranked = sorted(slack)
    if ranked[len(ranked) // 2] - ranked[0] > _MARGIN * max(busy):
        rows[slack.index(ranked[0])]["straggler"] = True


def host_notes(rows: list[HostRow]) -> Iterator[str]:
    for row in rows:
        if row["straggler"]:
            others = (each for each in rows if each is not row and each["wait_us"])
            waited = sorted(_per_device(each, each["wait_us"]) for each in others)
            evidence = (
                f"others waited {duration(waited[len(waited) // 2])} each for it in collectives"
                if waited
                else "its devices were the busiest"
            )
            yield (
                f"{row['host']} is the straggler: {evidence}. Compare its lanes with another "
                "host's in the timeline."
            )


HOSTS = DeclaredTable("hosts", HostRow, _rows, in_viewer="chunk")
