/** Where each op came from: its call stack, its name scopes, and the lines fused into it. */
import { useComputed } from "@preact/signals";
import { type Columns, rowsOf } from "../core/decode";
import { memoized } from "../core/lists";
import { onLine, type Selection } from "../core/selection";
import { useStore } from "../core/store";
import { reportOf } from "./report";
import type { OpRow } from "./tables";

export type Frame = [file: string, line: number, name: string, user: boolean];
export type Phase = "forward" | "backward" | null;
export type LineShare = [file: string, line: number, share: number];

export interface Origin {
  op: string;
  /** Outermost first. */
  stack: Frame[];
  scope: string[];
  phase: Phase;
  /** Empty unless the op has several lines. */
  shares: LineShare[];
}

interface OriginsChunk {
  rows: Columns<Origin>;
}

export type Origins = (row: Selection) => Origin | undefined;

const byName = memoized(
  (rows: Columns<Origin>) => new Map(rowsOf(rows).map((row) => [row.op, row])),
);

/** Eager programs have none. The result changes when more of them arrive. */
export function useOrigins(): Origins {
  const store = useStore();
  return useComputed((): Origins => {
    const programs = new Map<string, Map<string, Origin>>();
    for (const { program, index, parts } of reportOf(store).programs) {
      const chunk = parts.includes("origins") && store.optional<OriginsChunk>(`origins/${index}`);
      if (chunk) programs.set(program, byName(chunk.rows));
    }
    return (row) => programs.get(row.program ?? "")?.get(row.op ?? "");
  }).value;
}

/** The part of an op that belongs to a line: all, nothing, or an estimate for a fusion. */
export function shareOfLine(op: OpRow, origins: Origins, at: Selection): number {
  const shares = origins(op)?.shares;
  if (!shares?.length) return Number(onLine(at, op));
  return shares.find(([file, line]) => onLine(at, { file, line }))?.[2] ?? 0;
}
