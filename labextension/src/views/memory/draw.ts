/** The two pictures of a program's memory. Both have the schedule's steps from left to right. */
import { size } from "../../core/units";
import type { Buffer } from "../../data/memory";
import type { Phase } from "../../data/origins";
import type { Surface } from "../../ui/Canvas";
import { clip, label, rule, textWidth, ticks } from "../../ui/drawing";
import type { Range } from "../../ui/useRange";
import type { Size } from "../../ui/useSize";
import type { Band } from "./bands";
import type { Limit } from "./schedule";

export const MARGINS = [62, 8] as const;
const [TOP, BOTTOM] = [18, 20];
const PHASE_PX = 6;

export class Plot {
  readonly left = MARGINS[0];
  readonly top = TOP;
  readonly right: number;
  readonly bottom: number;

  constructor(
    { width, height }: Size,
    readonly range: Range,
    readonly topBytes: number,
  ) {
    this.right = width - MARGINS[1];
    this.bottom = height - BOTTOM;
  }

  x(value: number): number {
    return (
      this.left +
      ((value - this.range[0]) / (this.range[1] - this.range[0])) * (this.right - this.left)
    );
  }

  y(bytes: number): number {
    return this.bottom - (bytes / this.topBytes) * (this.bottom - this.top);
  }

  /** Whether a buffer's addresses are drawn at this height. */
  spans({ address, size_bytes }: Buffer, yPx: number): boolean {
    if (address == null) return false;
    return yPx <= this.y(address) + 0.5 && yPx >= this.y(address + size_bytes) - 0.5;
  }

  valueAt(xPx: number): number {
    return (
      this.range[0] +
      ((xPx - this.left) / (this.right - this.left)) * (this.range[1] - this.range[0])
    );
  }
}

/** The axis reaches a limit too, unless that would flatten the picture. */
export function topOfAxis(contentBytes: number, limits: Limit[]): number {
  const near = limits.filter(([, bytes]) => bytes < 4 * contentBytes);
  return Math.max(1, contentBytes, ...near.map(([, bytes]) => bytes * 1.02));
}

export function drawByteAxis(surface: Surface, plot: Plot): void {
  for (const bytes of ticks(0, plot.topBytes, (plot.bottom - plot.top) / 26, true)) {
    rule(
      surface,
      bytes ? surface.colours.wash : surface.colours.line,
      plot.left,
      plot.y(bytes),
      plot.right - plot.left,
      1,
    );
    label(
      surface,
      bytes ? size(bytes).replace(/\.0+ /, " ") : "0",
      plot.left - 6,
      plot.y(bytes),
      surface.colours.dim,
      "right",
    );
  }
}

/** Lines for what the device holds. One far above the picture is only named. */
export function drawLimits(surface: Surface, plot: Plot, limits: Limit[]): void {
  const { context, colours } = surface;
  let [left, lastY] = [plot.left + 4, -Infinity];
  for (const [name, bytes] of limits) {
    if (bytes > plot.topBytes) {
      if (name === "capacity")
        label(surface, `capacity ${size(bytes)} ↑`, plot.left + 4, plot.top + 4, colours.dim);
      continue;
    }
    const y = Math.round(plot.y(bytes));
    for (let x = plot.left; x < plot.right; x += 7) rule(surface, colours.text, x, y, 4, 1);
    const text = `${name} ${size(bytes)}`;
    if (y - lastY > 15) left = plot.left + 4;
    lastY = y;
    context.globalAlpha = 0.85;
    rule(surface, colours.paper, left - 2, y - 14, textWidth(surface, text) + 4, 13);
    context.globalAlpha = 1;
    label(surface, text, left, y - 7, colours.text);
    left += textWidth(surface, text) + 16;
  }
}

/** For each column of pixels the fullest of its steps, so that no peak falls between two. */
function columnSteps(plot: Plot, total: ArrayLike<number>): number[] {
  const steps = [];
  for (let x = plot.left; x < plot.right; x++) {
    let fullest = Math.min(total.length - 1, Math.floor(plot.valueAt(x + 0.5)));
    const end = Math.min(total.length, Math.round(plot.valueAt(x + 1)));
    for (let step = Math.round(plot.valueAt(x)); step < end; step++)
      if (total[step] > total[fullest]) fullest = step;
    steps.push(fullest);
  }
  return steps;
}

export function drawStack(
  surface: Surface,
  plot: Plot,
  bands: Band[],
  total: number[],
  selected: Float64Array | null,
) {
  const { context, colours } = surface;
  const steps = columnSteps(plot, total);
  const outline = (bytes: (step: number) => number) => {
    context.beginPath();
    context.moveTo(plot.left, plot.bottom);
    steps.forEach((step, i) => {
      const y = plot.y(bytes(step));
      context.lineTo(plot.left + i, y);
      context.lineTo(plot.left + i + 1, y);
    });
    context.lineTo(plot.right, plot.bottom);
  };
  for (let count = bands.length; count > 0; count--) {
    const below = bands.slice(0, count);
    outline((step) =>
      Math.min(
        total[step],
        below.reduce((sum, band) => sum + band.bytes[step], 0),
      ),
    );
    context.fillStyle = colours.categories[bands[count - 1].colour];
    context.fill();
  }
  if (!selected) return;
  outline((step) => selected[step]);
  Object.assign(context, {
    fillStyle: colours.select,
    strokeStyle: colours.select,
    globalAlpha: 0.35,
  });
  context.fill();
  context.globalAlpha = 1;
  context.stroke();
}

export function drawBuffers(surface: Surface, plot: Plot, bands: Band[], selected: Buffer[]) {
  const { context, colours, width, height } = surface;
  // Most of 50,000 buffers are smaller than a pixel, and each pixel is painted once.
  const painted = new Uint8Array(width * height);
  const each = (buffers: Buffer[], paint: (x: number, y: number, w: number, h: number) => void) => {
    painted.fill(0);
    for (const { start, end, address, size_bytes } of buffers) {
      if (address == null || end + 1 < plot.range[0] || start > plot.range[1]) continue;
      const [x, y] = [Math.max(plot.left - 2, plot.x(start)), plot.y(address + size_bytes)];
      const [w, h] = [Math.min(plot.right + 2, plot.x(end + 1)) - x, plot.y(address) - y];
      if (w < 1.5 && h < 1.5 && painted[Math.floor(y) * width + Math.floor(x)]++) continue;
      paint(x, y, Math.max(1, w), Math.max(0.5, h));
    }
  };
  clip(surface, plot.left, 0, plot.right - plot.left, height);
  for (const { colour, members } of bands) {
    context.fillStyle = colours.categories[colour];
    each(members, (x, y, w, h) => context.fillRect(x, y, w > 3 ? w - 0.7 : w, h > 3 ? h - 0.7 : h));
  }
  Object.assign(context, { strokeStyle: colours.select, lineWidth: 1.5 });
  each(selected, (x, y, w, h) => context.strokeRect(x, y, w, h));
  context.restore();
}

/** A band under the picture that tells the forward pass from the backward pass. */
export function drawPhases(surface: Surface, plot: Plot, phases: Phase[]): void {
  const { colours } = surface;
  const spans = new Map<Phase, number[]>([
    ["forward", []],
    ["backward", []],
  ]);
  // XLA interleaves the passes with other work, so a stretch of the band shows the commoner pass.
  for (let x = plot.left; x < plot.right; x += PHASE_PX) {
    const width = Math.min(PHASE_PX, plot.right - x);
    const near = phases.slice(
      Math.max(0, Math.floor(plot.valueAt(x - PHASE_PX))),
      Math.ceil(plot.valueAt(x + 2 * PHASE_PX)),
    );
    const [forward, backward] = [...spans.keys()].map(
      (phase) => near.filter((each) => each === phase).length,
    );
    if (!forward && !backward) continue;
    spans.get(forward > backward ? "forward" : "backward")?.push(x);
    rule(surface, forward > backward ? colours.grey : colours.dim, x, plot.bottom + 2, width, 3);
  }
  const named = [...spans].filter(([, xs]) => xs.length * PHASE_PX > 30);
  for (const [phase, xs] of named)
    label(surface, `${phase}`, xs[xs.length >> 1], plot.bottom + 13, colours.dim, "center");
  if (!named.length)
    label(
      surface,
      "steps of the schedule →",
      (plot.left + plot.right) / 2,
      plot.bottom + 13,
      colours.dim,
      "center",
    );
}

export function drawPeak(surface: Surface, plot: Plot, at: number, text: string): void {
  const x = plot.x(at);
  if (x < plot.left || x > plot.right) return;
  const flipped = x + textWidth(surface, text) + 8 > plot.right;
  rule(surface, surface.colours.text, x, 2, 1, plot.bottom - 2);
  label(surface, text, x + (flipped ? -5 : 6), 8, surface.colours.text, flipped ? "right" : "left");
}
