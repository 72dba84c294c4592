import { useMemo } from "preact/hooks";
import { rowsOf } from "../../core/decode";
import { descending } from "../../core/lists";
import { onLine, place, type Selection, selectLine } from "../../core/selection";
import { useStore } from "../../core/store";
import { count, counted, duration } from "../../core/units";
import { type Part, partOnLine, useOrigins } from "../../data/origins";
import type { HostChunk } from "../../data/report";
import { useScopePath } from "../../data/scopes";
import { optionalTable } from "../../data/tables";
import * as column from "../../ui/columns";
import { Table } from "../../ui/Table";
import { Link } from "../../ui/Text";

/** The ops of the selected line, and what Python did there. */
export function LineDetails({ at }: { at: Selection }) {
  const store = useStore();
  const ops = optionalTable(store, "ops");
  const origins = useOrigins();
  const scopePath = useScopePath();
  const { file, line } = at;
  const rows = useMemo(() => {
    const mine = ops.flatMap((op) => partOnLine(op, origins, { file, line }) ?? []);
    return descending(mine, (row) => row.self_us);
  }, [ops, origins, file, line]);
  const host = rowsOf(store.optional<HostChunk>("host")?.rows).filter((row) => onLine(at, row));
  const columns = [
    column.cost<Part>("On this line", duration, (row) => row.self_us, rows, {
      estimated: (row) => row.estimated,
      partial: (row) => row.partial,
      hint: "Self time in total. That of a kernel with several lines is split by their work.",
    }),
    column.figure<Part>("Calls", count, (row) => row.calls, { partial: (row) => row.partial }),
    column.text<Part>("Op", (row) => row.op, { width: "1.4fr" }),
    column.shape<Part>((row) => row.shape),
    column.text<Part>("Scope", (row) => scopePath(row).join("/"), {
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
