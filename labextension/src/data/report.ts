/** The first chunk: the headline and the Overview. `_views/chunks/report_data.py` writes it. */
import type { Columns } from "../core/decode";
import { type Store, useStore } from "../core/store";
import type { CallbackRow, DeviceRow, FindingRow, LineRow, ProgramRow, Site } from "./tables";

type N = number | null;
type S = string | null;

export interface Program extends ProgramRow {
  /** Its chunks are named `${part}/${index}`. */
  index: number;
  parts: string[];
  /** The devices on which the trace saw it run. */
  ran_on: number;
  /** What JAX's allocator takes of the device's capacity by default. */
  limit_bytes: N;
}

export interface Report {
  kind: "report" | "diff";
  headline: string;
  error: S;
  notes: string[];
  opens_on: string;
  /** Whether the programs fit their device, or why they did not. */
  verdicts: string[];
  /** Wall time by activity. */
  split: [label: string, time_us: number][];
  /** The key of the program that views open on. */
  main: S;
  programs: Program[];
  findings: FindingRow[];
  hottest: LineRow[];
  /** The time of all lines, and of those that `hottest` leaves out. */
  lines_us: number;
  other_lines: [count: number, time_us: number];
  /** The lines on which Python itself took a good part of the wall time. */
  host_lines: (HostActivity & { source: S })[];
  callbacks: CallbackRow[];
  devices: DeviceRow[];
  /** A sentence on the steps. */
  steps: S;
  /** The rows of each table. */
  counts: Record<string, number | undefined>;
  /** A diff has these, and of the rest only the headline and the notes. */
  patches?: { program: string; stage: string; chunk: string }[];
}

/** Views are shown only once the report has arrived. */
export function reportOf(store: Store): Report {
  return store.optional<Report>("report") as Report;
}

export function useReport(): Report {
  return reportOf(useStore());
}

/** The keys of the programs that JAX made for single ops outside `jit`. */
export function eagerPrograms(report: Report): Set<string> {
  return new Set(report.programs.filter((each) => each.eager).map((each) => each.program));
}

export interface HostActivity extends Site {
  activity: string;
  time_us: number;
}

export interface HostChunk {
  /** Longest first. */
  rows: Columns<HostActivity>;
}

export interface RooflineOp {
  program: string;
  op: string;
  bound: "compute" | "memory" | null;
  efficiency: N;
}

export interface PeaksChunk {
  device: S;
  bandwidth: N;
  /** Fastest first. */
  ceilings: [label: string, flopRate: number][];
  utilisation: S;
  ops: Columns<RooflineOp>;
}
