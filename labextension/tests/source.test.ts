import { describe, expect, test } from "vitest";
import { type Origin, partOnLine, partsOf } from "../src/data/origins";
import type { ScopesChunk, ScopeTotal } from "../src/data/scopes";
import type { LineRow } from "../src/data/tables";
import {
  type FlameNode,
  flameOfOps,
  flameOfScopes,
  scopeSteps,
  stackSteps,
} from "../src/views/source/flame-tree";
import { listingRows } from "../src/views/source/listing-rows";
import { columnsOf, opRow } from "./made-up";

const bars = (nodes: FlameNode[]) =>
  nodes.map((node) => `${node.label} ${node.start}+${node.value}`).join(", ");
const origin = (given: Partial<Origin>) => (): Origin => ({
  op: "",
  stack: [],
  scope: [],
  phase: null,
  shares: [],
  ...given,
});

describe("a flame graph", () => {
  const scope = (parent: number | null, name: string, time_us: number): ScopeTotal => ({
    parent,
    name,
    time_us,
    flops: null,
  });
  const totals: ScopesChunk = {
    apart: columnsOf([scope(null, "step", 10), scope(0, "up0", 3), scope(0, "up1", 7)]),
    folded: columnsOf([scope(null, "step", 10), scope(0, "up ×2", 10)]),
    ops: columnsOf([
      { program: "step", op: "a", apart: 1, folded: 1 },
      { program: "step", op: "b", apart: 2, folded: 1 },
    ]),
  };
  const ops = [opRow({ op: "a", self_us: 3 }), opRow({ op: "b", self_us: 7 })];

  test("puts the costliest scope first, over its ops", () => {
    const drawn = bars(flameOfScopes(totals, "apart", ops, true));
    expect(drawn).toBe("all programs 0+10, step 0+10, up1 0+7, up0 7+3, b 0+7, a 7+3");
  });

  test("keeps the scopes' totals when some ops were cut", () => {
    const drawn = bars(flameOfScopes(totals, "folded", ops.slice(1), true));
    expect(drawn).toBe("all programs 0+10, step 0+10, up ×2 0+10, b 0+7");
  });

  test("adds up the ops where a notebook has no totals", () => {
    const stepsOf = () => scopeSteps(ops[0], origin({ phase: "forward", scope: ["up"] }));
    const drawn = bars(flameOfOps(ops, stepsOf, new Set(["step"]), true));
    expect(drawn).toBe("all programs 0+10, eager ops 0+10, forward 0+10, up 0+10, b 0+7, a 7+3");
  });

  test("counts a loop's work once", () => {
    const untimed = [opRow({ opcode: "while", flops: 5 }), opRow({ op: "dot", flops: 5 })];
    expect(flameOfOps(untimed, () => [], new Set(), false)[0].value).toBe(5);
  });

  test("shows of a library only the call that made the op", () => {
    const stack: Origin["stack"] = [
      ["m.py", 3, "train.<locals>.loss", true],
      ["lib.py", 8, "apply", false],
      ["lib.py", 9, "dense", false],
    ];
    expect(stackSteps(partsOf(ops[0], origin({ stack }))[0])).toEqual([
      ["loss  m.py:3", { file: "m.py", line: 3 }],
      ["dense  lib.py:9", null],
    ]);
  });
});

test("a fusion belongs to each of its lines in part", () => {
  const op = opRow({ file: "m.py", line: 1 });
  const fused = origin({
    shares: [
      ["m.py", 1, 0.75],
      ["m.py", 2, 0.25],
    ],
  });
  const shares = (origins: typeof fused) =>
    [1, 2, 3].map((line) => partOnLine(op, origins, { file: "m.py", line })?.share ?? 0);
  expect(shares(fused)).toEqual([0.75, 0.25, 0]);
  expect(shares(origin({}))).toEqual([1, 0, 0]);
});

test("an eager op has the time and the calls of each line that called it", () => {
  const shares: Origin["shares"] = [
    ["m.py", 1, 0.75],
    ["m.py", 3, 0.25],
  ];
  const parts = partsOf(opRow({ self_us: 8, calls: 3 }), origin({ shares, calls: [1, 2] }));
  expect(parts.map((each) => [each.line, each.self_us, each.calls, each.estimated])).toEqual([
    [1, 6, 1, false],
    [3, 2, 2, false],
  ]);
});

describe("the listing", () => {
  const sources = { files: [{ file: "m.py", text: "pass\r\n".repeat(20) }] };
  const listed = (costly: number, selected?: number) => {
    const lines = [{ file: "m.py", line: costly, time_us: 1 } as LineRow];
    return listingRows(lines, sources, new Set(), { file: "m.py", line: selected })
      .map((row) =>
        row.type === "line" ? row.line : row.type === "fold" ? `(${row.count})` : row.file,
      )
      .join(" ");
  };

  test("folds what is far from any cost, unless it is selected", () => {
    expect(listed(10)).toBe("m.py (6) 7 8 9 10 11 12 13 (7)");
    expect(listed(10, 2)).toBe("m.py 1 2 3 4 5 6 7 8 9 10 11 12 13 (7)");
  });

  test("keeps a costly line that the text lacks", () => {
    expect(listed(99)).toBe("m.py (20) 99");
  });
});
