import { expect, test } from "vitest";
import type { Buffer } from "../src/data/memory";
import type { Program, Report } from "../src/data/report";
import { bandsOf, liveBytes } from "../src/views/memory/bands";
import { topOfAxis } from "../src/views/memory/draw";
import { limitsOf } from "../src/views/memory/schedule";

const buffer = (given: Partial<Buffer>) =>
  ({ kind: "temp", start: 0, end: 3, at_peak: true, size_bytes: 1, ...given }) as Buffer;

test("a buffer is alive at its first and its last step", () => {
  const buffers = [buffer({ start: 1, end: 2, size_bytes: 8 }), buffer({ start: 2, end: 3 })];
  expect([...liveBytes(buffers, 4)]).toEqual([0, 8, 9, 1]);
});

test("the five largest lines get a band each, and no byte is lost", () => {
  const lines = [1, 2, 3, 4, 5, 6, 7].map((line) =>
    buffer({ file: "m.py", line, size_bytes: line }),
  );
  const { bands } = bandsOf([buffer({ kind: "argument", size_bytes: 100 }), ...lines], 4, "line");
  expect(bands.map(({ label, bytes }) => `${label} ${bytes[0]}`).join(", ")).toBe(
    "arguments 100, m.py:7 7, m.py:6 6, m.py:5 5, m.py:4 4, m.py:3 3, other 3",
  );
  expect(new Set(bands.map((band) => band.colour)).size).toBe(7);
});

test("the copies of a layer share a band", () => {
  const buffers = [0, 1, 2].map((at) => buffer({ scope: `up${at}`, family: "up ×3" }));
  expect(bandsOf(buffers, 4, "scope").bands).toMatchObject([{ label: "up ×3", members: buffers }]);
});

test("a program for a target is not held to this machine's capacity", () => {
  const report = { devices: [{ capacity_bytes: 16 }] } as Report;
  expect(limitsOf({} as Program, report)).toEqual([["capacity", 16]]);
  expect(limitsOf({ target: "cuda" } as Program, report)).toEqual([]);
});

test("the axis reaches a limit only if that is near", () => {
  expect(topOfAxis(100, [["capacity", 200]])).toBe(204);
  expect(topOfAxis(100, [["capacity", 900]])).toBe(100);
});
