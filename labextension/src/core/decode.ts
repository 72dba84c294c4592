/** The inverse of `_views/chunks/encoding.py`: zlib around JSON, a zero byte, and raw arrays. */

const ARRAYS = {
  float64: Float64Array,
  int32: Int32Array,
  uint8: Uint8Array,
};

type ArrayEntry = [key: string, type: keyof typeof ARRAYS, offset: number, size: number];

const MAX_BYTES = 1 << 30;

function limited(): TransformStream<Uint8Array, Uint8Array> {
  let total = 0;
  return new TransformStream({
    transform(part, controller) {
      total += part.length;
      if (total > MAX_BYTES) throw new Error("The data is larger than 1 GiB.");
      controller.enqueue(part);
    },
  });
}

const FILES = ',"$files":';

/** Puts each file's label where its number stands. On the text, as walking the value is slow. */
function withFiles(json: string): string {
  const at = json.lastIndexOf(FILES);
  if (at < 0) return json;
  const labels: string[] = JSON.parse(json.slice(at + FILES.length, -1));
  const quoted = labels.map((label) => JSON.stringify(label));
  const body = json.slice(0, at).replace(/"\\ufdd0(\d+)"/g, (all, n) => quoted[Number(n)] ?? all);
  return `${body}}`;
}

export async function decode(compressed: Uint8Array): Promise<{ $cut?: string }> {
  const stream = new Blob([compressed as BlobPart])
    .stream()
    .pipeThrough(new DecompressionStream("deflate"))
    .pipeThrough(limited());
  const buffer = await new Response(stream).arrayBuffer();
  const bytes = new Uint8Array(buffer);
  const end = bytes.indexOf(0);
  const value = JSON.parse(withFiles(new TextDecoder().decode(bytes.subarray(0, end))));
  if (typeof value.$error === "string") throw new Error(value.$error);
  for (const [key, type, offset, size] of (value.$arrays ?? []) as ArrayEntry[]) {
    const start = end + 1 + offset;
    value[key] = new ARRAYS[type](buffer.slice(start, start + size));
  }
  return value;
}

/** A column whose values repeat is sent as its distinct values, and a code for each row. */
type Column<T> = T[] | { values: T[]; codes: number[] };

/** A table as it travels. */
export type Columns<Row> = { [Key in keyof Row]: Column<Row[Key]> };

const NO_ROWS: never[] = [];
const unpacked = new WeakMap<object, unknown[]>();

/** The rows of a table. The same columns give the same list. */
export function rowsOf<Row>(columns: Columns<Row> | undefined): Row[] {
  if (!columns) return NO_ROWS;
  let rows = unpacked.get(columns);
  if (!rows) {
    const entries = Object.entries<Column<unknown>>(columns).map(
      ([key, column]) =>
        [
          key,
          Array.isArray(column) ? column : column.codes.map((code) => column.values[code]),
        ] as const,
    );
    // Copies of a parsed object share its layout. Objects built key by key are many times slower.
    const blank = JSON.parse(
      JSON.stringify(Object.fromEntries(entries.map(([key]) => [key, null]))),
    );
    rows = Array.from({ length: entries[0]?.[1].length ?? 0 }, (_, i) => {
      const row: Record<string, unknown> = { ...blank };
      for (const [key, values] of entries) row[key] = values[i];
      return row;
    });
    unpacked.set(columns, rows);
  }
  return rows as Row[];
}
