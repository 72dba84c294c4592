import { expect, test } from "vitest";
import { perCall, rate } from "../src/data/rates";
import type { Report } from "../src/data/report";
import { bandsOf } from "../src/views/timeline/bands";
import { Timeline } from "../src/views/timeline/model";

/** A call on the host launches a program of two kernels, and a copy on another stream. */
const timeline = new Timeline({
  lanes: [
    { group: "host", name: "python", count: 1, device: false },
    { group: "gpu:0", name: "stream 1", count: 3, device: true },
    { group: "gpu:0", name: "stream 2", count: 1, device: true },
  ],
  start: new Float64Array([0, 10, 10, 14, 16]),
  duration: new Float64Array([2, 20, 4, 4, 6]),
  name: new Int32Array([0, 1, 2, 2, 3]),
  names: ["call", "step", "gemm", "memcpy"],
  kind: new Uint8Array([0, 1, 2, 2, 3]),
  kinds: ["host", "program", "compute", "copy"],
  site: new Int32Array(5).fill(-1),
  sites: [],
  link: new Int32Array([-1, -1, 0, 0, -1]),
});

test("events nest, and those that only touch share a row", () => {
  expect(timeline.lanes[1].rows.map((row) => [...row])).toEqual([[1], [2, 3]]);
  expect(timeline.whole).toEqual([0, 30]);
});

test("a launch is linked both ways", () => {
  expect(timeline.linked(3)).toEqual([[0, 3]]);
  expect(timeline.linked(0).map(([, launched]) => launched)).toEqual([2, 3]);
});

test("a range counts only the time inside it, and streams that overlap once", () => {
  const { rows, busy } = timeline.statistics(12, 32);
  expect(rows.find((row) => row.name === "gemm")).toMatchObject({ calls: 2, time_us: 6 });
  expect(busy).toEqual([["gpu:0", 0.5]]);
});

test("a folded group keeps only its heading", () => {
  const labels = bandsOf(timeline.lanes, new Set(["gpu:0"])).map((band) => band.label);
  expect(labels).toEqual(["host", "python", "gpu:0"]);
});

test("times per call and rates are for one device", () => {
  const report = { programs: [{ program: "step", ran_on: 4 }] } as Report;
  const row = { program: "step", calls: 5, time_us: 40 };
  expect(perCall(report, row)).toBe(2);
  expect(rate(report, 6, row)).toBe(3e6);
  expect(perCall(report, { ...row, time_us: null })).toBeNull();
});
