/** Name scopes and their totals. `_views/chunks/scope_data.py` writes them. */
import { useCallback } from "preact/hooks";
import { type Columns, rowsOf } from "../core/decode";
import { memoized } from "../core/lists";
import { byOp } from "../core/selection";
import { useStore } from "../core/store";
import { type Origins, useOrigins } from "./origins";
import type { OpRow } from "./tables";

export interface ScopeTotal {
  /** Its position in the list. A scope without a parent is a whole program. */
  parent: number | null;
  /** Null for the one that holds all eager programs. */
  name: string | null;
  time_us: number | null;
  flops: number | null;
}

/** Each layer by itself, or repeated layers added up. */
export type Tree = "apart" | "folded";

/** An op, and the position of its innermost scope in each tree. */
type Placed = { program: string; op: string } & Record<Tree, number>;

/** In each tree, parents come first. */
export type ScopesChunk = Record<Tree, Columns<ScopeTotal>> & { ops: Columns<Placed> };

export const placesOf = memoized((chunk: ScopesChunk) => byOp(rowsOf(chunk.ops)));

/** An op's pass, if it has one, and its scopes. */
export type ScopePath = (op: OpRow) => string[];

const pathsOf = memoized((scopes: Columns<ScopeTotal>) => {
  const paths: string[][] = [];
  for (const { parent, name } of rowsOf(scopes))
    paths.push(parent == null ? [] : [...paths[parent], name ?? ""]);
  return paths;
});

/** For a notebook that lacks the scopes' chunk, such as one that release 0.1.0 saved. */
export function pathByOrigin(op: OpRow, origins: Origins): string[] {
  const origin = origins(op);
  if (origin) return [...(origin.phase ? [origin.phase] : []), ...origin.scope];
  const scopes = (op.jax_op ?? "").split("/").slice(0, -1);
  return scopes.filter((name) => !/^p?jit\(/.test(name));
}

export function useScopePath(): ScopePath {
  const chunk = useStore().optional<ScopesChunk>("scopes");
  const origins = useOrigins();
  return useCallback(
    (op) => {
      const placed = chunk && placesOf(chunk)(op);
      return placed ? pathsOf(chunk.apart)[placed.apart] : pathByOrigin(op, origins);
    },
    [chunk, origins],
  );
}
