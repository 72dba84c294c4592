/** Small inputs, in the form in which Python sends them. */
import type { Columns } from "../src/core/decode";
import { type Instruction, Module } from "../src/data/module";
import type { OpRow } from "../src/data/tables";

export function columnsOf<Row extends object>(rows: Row[]): Columns<Row> {
  const keys = Object.keys(rows[0] ?? {}) as (keyof Row)[];
  return Object.fromEntries(keys.map((key) => [key, rows.map((row) => row[key])])) as Columns<Row>;
}

/** A chunk's bytes, as docs/notebooks.md describes them. */
export async function chunkOf(json: string, raw = new Uint8Array()): Promise<Uint8Array> {
  const stream = new Blob([json, "\0", raw]).stream().pipeThrough(new CompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export type Sketch = Partial<Instruction> & { name: string; reads?: string[]; after?: string[] };

/** `reads` and `after` name an instruction's operands and control dependencies. */
export function moduleOf(sketches: Sketch[]): Module {
  const names = sketches.map((each) => each.name);
  const rows = sketches.map(({ reads = [], after = [], ...given }, i): Instruction => {
    const distance = (name: string) => i - names.indexOf(name);
    return {
      ...{ opcode: "add", kind: "other", title: "add", words: "", role: null, element: null },
      ...{ shape: "f32[4]", layout: "", bytes: 16, sharding: null, computation: 0, called: [] },
      ...{ file: null, line: null, stack: [], scope: [], phase: null },
      operands: reads.map(distance),
      control: after.map(distance),
      ...given,
    };
  });
  return new Module({ rows: columnsOf(rows), entry: 0 });
}

export function opRow(given: Partial<OpRow>): OpRow {
  return { program: "step", op: "op", opcode: "fusion", line: null, ...given } as OpRow;
}
