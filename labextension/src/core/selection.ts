/**
 * The one selection of all views, in the words of the tables. The widget syncs it as it is.
 * A line has `file` and `line`; an op adds `program` and `op`; a buffer adds `index`.
 */
export interface Selection {
  file?: string | null;
  line?: number | null;
  program?: string | null;
  op?: string | null;
  index?: string | null;
}

export function selectLine(row: Selection): Selection | null {
  return row.line == null ? null : { file: row.file, line: row.line };
}

/** The most exact thing that a row of any table names. */
export function selectRow(row: Selection): Selection | null {
  if (row.op == null) return selectLine(row) ?? (row.program ? { program: row.program } : null);
  const index = row.index == null ? {} : { index: row.index };
  return { program: row.program, op: row.op, ...index, ...selectLine(row) };
}

export function onLine(selection: Selection | null, row: Selection): boolean {
  return selection?.line != null && selection.line === row.line && selection.file === row.file;
}

/** Whether a row is the selected op, or belongs to the selected line. */
export function covers(selection: Selection | null, row: Selection): boolean {
  if (selection?.op == null) return onLine(selection, row);
  const sameBuffer = selection.index == null || row.index == null || selection.index === row.index;
  return (
    selection.op === row.op && (selection.program ?? row.program) === row.program && sameBuffer
  );
}

/** `Cell 7:14`, or `model.py:88`. */
export function place(row: Selection): string {
  return row.line == null ? "" : `${baseName(row.file ?? "")}:${row.line}`;
}

function baseName(path: string): string {
  return /^(\/|[A-Za-z]:\\|[\w.~-]+[/\\])/.test(path) ? path.replace(/^.*[/\\]/, "") : path;
}

export function describe(selection: Selection): string {
  return [selection.op, place(selection)].filter(Boolean).join(" · ") || (selection.program ?? "");
}

/** A function that finds the row of an op. Names of ops are unique only within a program. */
export function byOp<Row extends Selection>(rows: Row[]): (of: Selection) => Row | undefined {
  const key = ({ program, op }: Selection) => `${program}\0${op}`;
  const found = new Map(rows.map((row) => [key(row), row]));
  return (of) => found.get(key(of));
}
