"""The hosts table: each host's share of the work and of the waiting, and the straggler."""

from collections import defaultdict
from collections.abc import Iterator

from jaxinspect._analysis.tables.collectives import waits
from jaxinspect._analysis.tables.devices import device_rows
from jaxinspect._analysis.tables.row import Row
from jaxinspect._analysis.timing.arrays import PS_PER_US, sums
from jaxinspect._analysis.timing.measure import Timing
from jaxinspect._units import duration

_PARTS = ("compute_us", "collective_us", "copy_us", "idle_us")
_MARGIN = 0.05
"""A straggler holds the others up for at least this share of their busy time."""


def host_rows(timing: Timing) -> list[Row]:
    """Empty for one host. Times are summed over each host's devices."""
    if len({device.host for device in timing.devices}) < 2:
        return []
    runs, wait = waits(timing)
    known = wait >= 0
    waited = sums(runs.device[known], wait[known], len(timing.devices)) / PS_PER_US
    wait_us = {d.label: each for d, each in zip(timing.devices, waited.tolist(), strict=True)}
    by_host: dict[str, list[Row]] = defaultdict(list)
    for row in device_rows(timing):
        by_host[row["host"]].append(row)
    rows = []
    for host, devices in by_host.items():
        used = [row for row in devices if any(row[part] for part in _PARTS[:3])]
        rows.append(
            {"host": host, "devices": len(used)}
            | {part: sum(row[part] for row in used) if used else None for part in _PARTS}
            | {
                "wait_us": sum(wait_us[row["device"]] for row in used)
                if used and known.any()
                else None,
                "straggler": False,
            }
        )
    _mark_straggler([row for row in rows if row["devices"]])
    return rows


def host_notes(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        if row["straggler"]:
            others = (each for each in rows if each is not row and each["wait_us"])
            waited = sorted(each["wait_us"] / each["devices"] for each in others)
            evidence = (
                f"others waited {duration(waited[len(waited) // 2])} each for it in collectives"
                if waited
                else "its devices were the busiest"
            )
            yield (
                f"{row['host']} is the straggler: {evidence}. Compare its lanes with another "
                "host's in the timeline."
            )


def _mark_straggler(rows: list[Row]) -> None:
    """The host that waits least is the one waited for. Without collectives, it is the busiest."""
    if len(rows) < 2:
        return
    busy = [sum(row[part] for part in _PARTS[:3]) / row["devices"] for row in rows]
    slack = [-each for each in busy]
    if rows[0]["wait_us"] is not None:
        slack = [row["wait_us"] / row["devices"] for row in rows]
    ranked = sorted(slack)
    if ranked[len(ranked) // 2] - ranked[0] > _MARGIN * max(busy):
        rows[slack.index(ranked[0])]["straggler"] = True
