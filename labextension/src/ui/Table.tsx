import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { sum } from "../core/lists";
import { useStore } from "../core/store";
import { count } from "../core/units";
import { allot, rulerOf } from "./measure";
import { Link } from "./Text";
import { useSize } from "./useSize";
import { ROW_HEIGHT, VirtualList } from "./VirtualList";

export interface Column<Row> {
  title: string;
  hint?: string;
  /** Pixels, or a weight such as `2fr`, by which columns of text share what room there is. */
  width: number | string;
  code?: boolean;
  /** Pixels that a cell needs beside its value's text. */
  extra?: number;
  numeric?: boolean;
  /** The column is dropped when the table is narrower than this. */
  from?: number;
  /** The column stays even if no row has a value. */
  always?: boolean;
  /** What it sorts by. */
  value(row: Row): number | string | null | undefined;
  cell(row: Row): ComponentChildren;
}

export interface Sort {
  title: string;
  down: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  selected?(row: Row): boolean;
  onSelect?(row: Row): void;
  /** Show only the first rows, and offer the rest. */
  top?: number;
  /** What to say of the rows that `top` leaves out, such as their share. */
  rest?(rows: Row[]): string;
  /** For rows that have an order of their own, such as a tree: the caller sorts. */
  sorting?: { value: Sort | null; onChange(sort: Sort): void };
  /** Rows to size the columns by, if `rows` changes while the pointer moves. */
  sample?: Row[];
  /** Be no higher than the rows, so that what follows comes right after them. */
  snug?: boolean;
}

const EXPANDED_ROWS = 14;

export function sorted<Row>(rows: Row[], columns: Column<Row>[], sort: Sort | null): Row[] {
  const column = columns.find((each) => each.title === sort?.title);
  if (!column || !sort) return rows;
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    const order = typeof a === "number" ? a - (b as number) : compare(a, `${b}`);
    return sort.down ? -order : order;
  });
}

const MEASURED_ROWS = 40;
const PADDING_PX = 20;

/** The `grid-template-columns` that cut the least text. */
function tracksOf<Row>(
  element: Element | null,
  width: number,
  columns: Column<Row>[],
  rows: Row[],
): string {
  const ruler = element && rulerOf(element);
  const stride = Math.ceil(rows.length / MEASURED_ROWS);
  const sample = rows.filter((_, i) => i < MEASURED_ROWS || i % stride === 0);
  const flexible = columns.filter((column) => typeof column.width === "string");
  const claims = flexible.map(({ title, value, code, width, extra = 0 }) => {
    const texts = sample.map((row) => `${value(row) ?? ""}`).filter(Boolean);
    const widths = texts
      .map((text) => extra + (ruler?.(text, { code }) ?? 0))
      .sort((a, b) => a - b);
    const needs = (px = 0) => Math.max(px, ruler?.(title) ?? 0) + PADDING_PX;
    const widest = needs(widths.at(-1));
    // Short texts and shapes say little once they are cut.
    const uncut = Math.min(widest, code ? 190 : 110);
    return {
      usual: Math.max(uncut, needs(widths[Math.floor(widths.length * 0.75)])),
      widest,
      weight: parseFloat(`${width}`),
    };
  });
  const room =
    width - sum(columns, (column) => (typeof column.width === "number" ? column.width : 0));
  const shares = allot(Math.max(room, flexible.length), claims);
  return columns
    .map((column) =>
      typeof column.width === "number"
        ? `${column.width}px`
        : `minmax(0, ${shares[flexible.indexOf(column)]}fr)`,
    )
    .join(" ");
}

/** A sortable table. Columns in which nothing is known are dropped. */
export function Table<Row>(props: Props<Row>) {
  const ref = useRef<HTMLDivElement>(null);
  const outer = useStore().width.peek();
  const measured = useSize(ref).width;
  const width = measured || outer;
  const sample = props.sample ?? props.rows;
  const [ownSort, setOwnSort] = useState<Sort | null>(null);
  const [expanded, setExpanded] = useState(false);
  const { value: sort, onChange: setSort } = props.sorting ?? {
    value: ownSort,
    onChange: setOwnSort,
  };
  // eslint-disable-next-line hooks/exhaustive-deps -- Callers make equal columns on each render.
  const rows = useMemo(() => sorted(props.rows, props.columns, ownSort), [props.rows, ownSort]);
  const known = (column: Column<Row>) => sample.some((row) => (column.value(row) ?? "") !== "");
  const columns = props.columns.filter(
    (column) => width >= (column.from ?? 0) && (column.always || !rows.length || known(column)),
  );
  const { top } = props;
  const cut = top != null && !expanded && rows.length > top + 1;
  const shown = cut ? top : rows.length;
  const reveal = props.selected ? rows.findIndex((row) => props.selected?.(row)) : -1;
  const [clicked, setClicked] = useState<Row | null>(null);

  const header = columns.map((column) => {
    const active = sort?.title === column.title;
    const down = active ? !sort.down : Boolean(column.numeric);
    return (
      <button
        role="columnheader"
        aria-sort={active ? (sort.down ? "descending" : "ascending") : undefined}
        class={column.numeric ? "cell numeric" : "cell"}
        title={column.hint}
        onClick={() => setSort({ title: column.title, down })}
      >
        {column.title}
      </button>
    );
  });
  const row = (index: number) => ({
    selected: props.selected?.(rows[index]),
    content: columns.map((column) => (
      <span role="gridcell" class={column.numeric ? "cell numeric" : "cell"}>
        {column.cell(rows[index])}
      </span>
    )),
  });
  const activate = (index: number) => {
    setClicked(() => rows[index]);
    props.onSelect?.(rows[index]);
  };
  const titles = columns.map((column) => column.title).join();
  const tracks = useMemo(
    () => tracksOf(ref.current, width, columns, sample),
    // eslint-disable-next-line hooks/exhaustive-deps -- The titles stand for the columns.
    [measured, sample, titles],
  );
  const snug = props.snug ? { flex: `0 1 ${(rows.length + 1) * ROW_HEIGHT + 10}px` } : {};
  // A click that selects several rows must not scroll away to the first of them.
  const stay = clicked != null && props.selected?.(clicked);
  return (
    <div ref={ref} class={top == null ? "table fill" : "table"} style={snug}>
      <VirtualList
        label={props.label}
        count={shown}
        header={header}
        row={row}
        tracks={tracks}
        rows={top == null ? undefined : Math.min(shown, Math.max(top + 1, EXPANDED_ROWS))}
        reveal={stay || reveal >= shown ? -1 : reveal}
        onActivate={props.onSelect && activate}
      />
      {cut && (
        <div class="more">
          <Link onClick={() => setExpanded(true)}>
            {[`${count(rows.length - top)} more`, props.rest?.(rows.slice(top))]
              .filter(Boolean)
              .join(", ")}
          </Link>
        </div>
      )}
    </div>
  );
}
