import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { clamp } from "../core/lists";
import { useOnChange } from "./useOnChange";
import { useSize } from "./useSize";

export const ROW_HEIGHT = 22;
const OVERSCAN = 6;
/** Browsers cap an element's height; longer lists scroll faster than their rows. */
const MAX_PIXELS = 15_000_000;

export interface RowView {
  content: ComponentChildren;
  class?: string;
  selected?: boolean;
}

interface Props {
  label: string;
  count: number;
  row(index: number): RowView;
  header?: ComponentChildren;
  /** A row to bring into sight whenever this changes. */
  reveal?: number;
  /** A click, Enter or Space. */
  onActivate?(index: number): void;
  /** Be as high as this many rows, instead of filling the parent. */
  rows?: number;
  /** The `grid-template-columns` of every row. */
  tracks?: string;
  /** For content that scrolls sideways. */
  minWidth?: string;
  class?: string;
}

/** Rows of one height, of which only those in sight exist. Arrows move, Enter chooses. */
export function VirtualList(props: Props) {
  const { count, reveal = -1 } = props;
  const ref = useRef<HTMLDivElement>(null);
  const { height } = useSize(ref);
  const [scroll, setScroll] = useState(0);
  const [cursor, setCursor] = useState(-1);
  const headerHeight = props.header ? ROW_HEIGHT : 0;
  const room = Math.max(ROW_HEIGHT, height - headerHeight);
  const pixels = Math.min(MAX_PIXELS, count * ROW_HEIGHT);
  const speed = pixels < MAX_PIXELS ? 1 : (count * ROW_HEIGHT - room) / (pixels - room);

  const show = (index: number, centre: boolean) => {
    const element = ref.current as HTMLElement;
    const [top, now] = [index * ROW_HEIGHT, element.scrollTop * speed];
    if (top >= now && top + ROW_HEIGHT <= now + room) return;
    const edge = top < now ? top : top + ROW_HEIGHT - room;
    const centred = Math.round((top - room * 0.4) / ROW_HEIGHT) * ROW_HEIGHT;
    element.scrollTop = (centre ? centred : edge) / speed;
    setScroll(element.scrollTop);
  };
  useOnChange([reveal, height], () => {
    if (reveal < 0 || !height) return;
    show(reveal, true);
    setCursor(reveal);
  });

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== ref.current) return;
    const page = Math.floor(room / ROW_HEIGHT);
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: count,
      Home: -count,
    };
    const step = steps[event.key as keyof typeof steps];
    if (step) {
      const next = clamp(cursor + step, 0, count - 1);
      setCursor(next);
      show(next, false);
    } else if ((event.key === "Enter" || event.key === " ") && cursor >= 0 && cursor < count) {
      props.onActivate?.(cursor);
    } else return;
    event.preventDefault();
  };

  const offset = clamp(scroll * speed, 0, Math.max(0, count * ROW_HEIGHT - room));
  const first = Math.max(0, Math.floor(offset / ROW_HEIGHT) - OVERSCAN);
  const last = Math.min(count, Math.ceil((offset + room) / ROW_HEIGHT) + OVERSCAN);
  const rows = [];
  for (let index = first; index < last; index++) {
    const row = props.row(index);
    const onClick = () => {
      setCursor(index);
      props.onActivate?.(index);
    };
    rows.push(
      <div
        key={index}
        role="row"
        aria-rowindex={index + 1}
        aria-selected={row.selected ?? false}
        class={`row ${row.class ?? ""} ${index === cursor ? "cursor" : ""}`}
        style={{ top: index * ROW_HEIGHT - offset + offset / speed }}
        onClick={onClick}
      >
        {row.content}
      </div>,
    );
  }
  const fixed =
    props.rows == null ? {} : { flex: "none", height: props.rows * ROW_HEIGHT + headerHeight };
  return (
    <div
      ref={ref}
      class={`list ${props.onActivate ? "active" : ""} ${props.class ?? ""}`}
      role="grid"
      aria-label={props.label}
      aria-rowcount={count}
      tabIndex={0}
      style={{ ...fixed, "--tracks": props.tracks }}
      onScroll={(event) => setScroll(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
    >
      {props.header && (
        <div class="row header" role="row">
          {props.header}
        </div>
      )}
      <div class="rows" role="rowgroup" style={{ height: pixels, minWidth: props.minWidth }}>
        {rows}
      </div>
    </div>
  );
}
