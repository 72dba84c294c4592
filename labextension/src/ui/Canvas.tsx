import type { ComponentChildren, JSX } from "preact";
import { useRef } from "preact/hooks";
import { useStore } from "../core/store";
import { type Palette, palette } from "../core/theme";
import { useOnChange } from "./useOnChange";
import { type Size, useSize } from "./useSize";

/** What drawing code gets. Its coordinates are CSS pixels. */
export interface Surface extends Size {
  context: CanvasRenderingContext2D;
  colours: Palette;
}

type Props = Omit<JSX.HTMLAttributes<HTMLDivElement>, "ref"> & {
  label: string;
  draw(surface: Surface): void;
  /** It is drawn again when one of these, its size or the theme changes. */
  inputs: unknown[];
  children?: ComponentChildren;
};

export function Canvas({ label, draw, inputs, children, ...rest }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(box);
  const dark = useStore().dark.value;
  useOnChange([width, height, dark, ...inputs], () => {
    const element = canvas.current as HTMLCanvasElement;
    const context = element.getContext("2d");
    if (!context || !width || !height) return;
    const [deviceWidth, deviceHeight] = [width, height].map((px) =>
      Math.round(px * devicePixelRatio),
    );
    if (element.width !== deviceWidth) element.width = deviceWidth;
    if (element.height !== deviceHeight) element.height = deviceHeight;
    context.save();
    context.scale(deviceWidth / width, deviceHeight / height);
    context.clearRect(0, 0, width, height);
    context.font = `11px ${getComputedStyle(element).fontFamily}`;
    context.textBaseline = "middle";
    draw({ context, width, height, colours: palette(dark) });
    context.restore();
  });
  return (
    <div ref={box} role="application" aria-label={label} tabIndex={0} {...rest} class="canvas">
      <canvas ref={canvas} />
      {children}
    </div>
  );
}

export interface Point {
  x: number;
  y: number;
}

/** Where a pointer is in the element that listens, and that element's size. */
export function pointer(event: MouseEvent): Point & Size {
  const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
  const { width, height } = box;
  return { x: event.clientX - box.left, y: event.clientY - box.top, width, height };
}

/** A preview next to the pointer, on the side that has room. */
export function Tooltip({ at, children }: { at: Point & Size; children: ComponentChildren }) {
  const sideways = at.x > at.width / 2 ? { right: at.width - at.x + 12 } : { left: at.x + 12 };
  const upright = at.y > at.height / 2 ? { bottom: at.height - at.y + 8 } : { top: at.y + 14 };
  return (
    <div class="tooltip" role="tooltip" style={{ ...sideways, ...upright }}>
      {children}
    </div>
  );
}
