import { useMemo } from "preact/hooks";
import { rowsOf } from "../../core/decode";
import { descending } from "../../core/lists";
import { onLine, place, type Selection, selectLine } from "../../core/selection";
import { useStore } from "../../core/store";
import { count, counted, duration } from "../../core/units";
import { shareOfLine, useOrigins } from "../../data/origins";
import type { HostChunk } from "../../data/report";
import { useScopePath } from "../../data/scopes";
import { type OpRow, optionalTable } from "../../data/tables";
import * as column from "../../ui/columns";
import { Table } from "../../ui/Table";
import { Link } from "../../ui/Text";

type Row = OpRow & { share: number; here_us: number | null };

/** The ops of the selected line, and what Python did there. */
export function LineDetails({ at }: { at: Selection }) {
  const store = useStore();
  const ops = optionalTable(store, "ops");
  const origins = useOrigins();
  const scopePath = useScopePath();
  const { file, line } = at;
  const rows = useMemo(() => {
    const mine = ops.flatMap((op): Row[] => {
      const share = shareOfLine(op, origins, { file, line });
      return share
        ? [{ ...op, share, here_us: op.self_us == null ? null : op.self_us * share }]
        : [];
    });
    return descending(mine, (row) => row.here_us);
  }, [ops, origins, file, line]);
  const host = rowsOf(store.optional<HostChunk>("host")?.rows).filter((row) => onLine(at, row));
  const columns = [
    column.cost<Row>("On this line", duration, (row) => row.here_us, rows, {
      estimated: (row) => row.share < 1,
      hint: "Self time in total. A fusion's is split over its lines by their cost.",
    }),
    column.figure<Row>("Calls", count, (row) => row.calls),
    column.text<Row>("Op", (row) => row.op, { width: "1.4fr" }),
    column.shape<Row>((row) => row.shape),
    column.text<Row>("Scope", (row) => scopePath(row).join("/"), {
      width: "1.8fr",
      dim: true,
    }),
  ];
  return (
    <aside class={rows.length ? "drawer" : "drawer short"} aria-label="Selected line">
      <h3>
        {place(at)}
        <span class="aside">
          {rows.length ? counted(rows.length, "op") : "No ops"}
          {host.length > 0 && " · host: "}
          {host.map((row) => `≈${duration(row.time_us)} ${row.activity}`).join(", ")}
        </span>
        {rows.length > 0 && (
          <Link onClick={() => store.select(selectLine(at), "ops")}>Show in Ops</Link>
        )}
      </h3>
      {rows.length > 0 && (
        <Table
          label="Ops of the line"
          rows={rows}
          columns={columns}
          selected={(row) => row.op === at.op && row.program === at.program}
          onSelect={(row) => store.select({ program: row.program, op: row.op, ...selectLine(at) })}
        />
      )}
    </aside>
  );
}
