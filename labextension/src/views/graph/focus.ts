/** Parts of a computation that answer a question. */
import type { Flow } from "./flow";

export type Focus =
  | { mode: "neighbours" | "producers" | "consumers"; op: number }
  | { mode: "path"; op: number; other: number }
  | { mode: "critical"; ops: number[] };

const NEIGHBOUR_HOPS = 2;

function reach(flow: Flow, start: number, upstream: boolean, hops = Infinity): Set<number> {
  const found = new Set([start]);
  for (let front = [start]; front.length && hops > 0; hops--) {
    const next = [];
    for (const index of front) {
      for (const edge of upstream ? flow.into(index) : flow.outOf(index)) {
        const other = upstream ? edge.from : edge.to;
        if (!found.has(other)) next.push(other);
        found.add(other);
      }
    }
    front = next;
  }
  return found;
}

/** Every op on a path between two. Ops in different loops or fusions are joined through those. */
function between(flow: Flow, first: number, second: number): Set<number> {
  const { module } = flow;
  const chain = module.enclosing(second);
  for (const a of module.enclosing(first)) {
    const b = chain.find(
      (i) => module.instructions[i].computation === module.instructions[a].computation,
    );
    if (b == null) continue;
    const later = reach(flow, Math.min(a, b), false);
    return new Set([...reach(flow, Math.max(a, b), true)].filter((i) => later.has(i)));
  }
  return new Set();
}

/** The instructions in focus, operands first. */
export function focused(flow: Flow, focus: Focus): number[] {
  if (focus.mode === "critical") return focus.ops;
  const found =
    focus.mode === "path"
      ? between(flow, focus.op, focus.other)
      : focus.mode === "neighbours"
        ? new Set([true, false].flatMap((up) => [...reach(flow, focus.op, up, NEIGHBOUR_HOPS)]))
        : reach(flow, focus.op, focus.mode === "producers");
  return [...found].sort((a, b) => a - b);
}
