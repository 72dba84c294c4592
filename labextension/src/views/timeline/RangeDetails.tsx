import { useEffect, useState } from "preact/hooks";
import { descending } from "../../core/lists";
import { covers, type Selection } from "../../core/selection";
import { useStore } from "../../core/store";
import { count, duration, percent } from "../../core/units";
import * as column from "../../ui/columns";
import { Table } from "../../ui/Table";
import { Link } from "../../ui/Text";
import type { Range } from "../../ui/useRange";
import type { Timeline } from "./model";

type Statistics = ReturnType<Timeline["statistics"]>;
type Row = Statistics["rows"][number];

interface Props {
  timeline: Timeline;
  range: Range;
  onSelect(site: Selection): void;
  onZoom(): void;
  onClose(): void;
}

/** Long enough that a million events are not counted again for each move of the pointer. */
const SETTLE_MS = 60;

function describeBusy(busy: Statistics["busy"]): string {
  const each = ([device, share]: (typeof busy)[number]) => `${device} ${percent(share)} busy`;
  if (busy.length <= 3) return busy.map(each).join(", ");
  const ranked = descending(busy, ([, share]) => share);
  return `${busy.length} devices, from ${each(ranked[0])} to ${each(ranked[busy.length - 1])}`;
}

export function RangeDetails({ timeline, range, onSelect, onZoom, onClose }: Props) {
  const selection = useStore().selection.value;
  const [{ rows, busy }, setStatistics] = useState<Statistics>({ rows: [], busy: [] });
  useEffect(() => {
    const timer = setTimeout(() => {
      const found = timeline.statistics(...range);
      const order = (row: Row) => row.time_us + (row.device ? 1e15 : 0);
      setStatistics({ ...found, rows: descending(found.rows, order) });
    }, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [timeline, range]);
  const siteOf = (row: Row): Selection => {
    const [program, op] = timeline.events.sites[row.site] ?? [];
    return { program, op };
  };
  const columns = [
    column.cost<Row>("Time", duration, (row) => row.time_us, rows, {
      hint: "Inside the range, in total",
    }),
    column.figure<Row>("Events", count, (row) => row.calls, { width: 70 }),
    column.figure<Row>("Mean", duration, (row) => row.time_us / row.calls),
    column.text<Row>("Name", (row) => row.name),
    column.text<Row>("On", (row) => (row.device ? "device" : "host"), { dim: true, width: 70 }),
  ];
  return (
    <aside class="drawer" aria-label="Selected range">
      <h3>
        {duration(range[1] - range[0])}
        <span class="aside">{describeBusy(busy)}</span>
        <Link onClick={onZoom}>Zoom to it</Link>
        <Link onClick={onClose}>Close</Link>
      </h3>
      <Table
        label="Events in the range"
        rows={rows}
        columns={columns}
        selected={(row) => row.site >= 0 && covers(selection, siteOf(row))}
        onSelect={(row) => row.site >= 0 && onSelect(siteOf(row))}
      />
    </aside>
  );
}
