/** A program's memory over the steps of XLA's schedule. */
import { rowsOf } from "../../core/decode";
import { max, memoized } from "../../core/lists";
import type { Buffer, MemoryChunk } from "../../data/memory";
import type { Program, Report } from "../../data/report";

export const scheduleOf = memoized((data: MemoryChunk) => {
  const steps = rowsOf(data.steps);
  const all = rowsOf(data.buffers);
  const onDevice = all.filter((buffer) => buffer.space === "device");
  return {
    steps,
    /** With the buffers in other memory, such as the host's. */
    all,
    onDevice,
    totalBytes: steps.map((step) => step.live),
    phases: steps.map((step) => step.phase),
    /** The end of the highest buffer. */
    extentBytes: max(onDevice, ({ address, size_bytes }) =>
      address == null ? 0 : address + size_bytes,
    ),
    peakStep: data.peak_step,
    /** A little before the first op that does work. */
    firstStep: Math.max(0, data.first_step - Math.ceil((steps.length - data.first_step) / 50)),
  };
});

export type Schedule = ReturnType<typeof scheduleOf>;

export function isAlive(buffer: Buffer, step: number): boolean {
  return buffer.start <= step && step <= buffer.end;
}

/** An argument's path, or else the op that makes it. */
export function nameOf({ path, op, index }: Buffer): string {
  return path ?? op + (index && index !== "{}" ? ` ${index}` : "");
}

export type Limit = [name: string, bytes: number];

/** What the program's device holds, as far as that is known. */
export function limitsOf(program: Program, report: Report): Limit[] {
  const here = program.target ? 0 : max(report.devices, (device) => device.capacity_bytes);
  const limits: Limit[] = [
    ["capacity", program.capacity_bytes ?? here],
    ["JAX's default limit", program.limit_bytes ?? 0],
  ];
  return limits.filter(([, bytes]) => bytes);
}
