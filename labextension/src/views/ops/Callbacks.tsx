import { useStore } from "../../core/store";
import { count, duration, size } from "../../core/units";
import { useReport } from "../../data/report";
import type { CallbackRow as Row } from "../../data/tables";
import * as column from "../../ui/columns";
import { Table } from "../../ui/Table";

export function Callbacks({ top }: { top?: number }) {
  const store = useStore();
  const rows = useReport().callbacks;
  const kind = (row: Row) =>
    [row.kind?.replace("_", " "), row.ordered && "ordered"].filter(Boolean).join(", ");
  const columns = [
    column.cost<Row>("Time", duration, (row) => row.time_us, rows, { hint: "In total" }),
    column.figure<Row>("Calls", count, (row) => row.calls),
    column.text<Row>("Function", (row) => row.function ?? row.op, { width: "1.6fr" }),
    column.text<Row>("Kind", kind, { dim: true, width: "1.6fr" }),
    column.figure<Row>("To host", size, (row) => row.to_host_bytes),
    column.figure<Row>("From host", size, (row) => row.from_host_bytes),
    column.where<Row>(),
  ];
  return (
    <Table
      label="Callbacks"
      rows={rows}
      columns={columns}
      top={top}
      {...column.linked<Row>(store)}
    />
  );
}
