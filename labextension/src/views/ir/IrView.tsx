import { useCallback, useMemo, useState } from "preact/hooks";
import { rowsOf } from "../../core/decode";
import { max } from "../../core/lists";
import { covers, onLine, place, selectRow } from "../../core/selection";
import { Setting } from "../../core/setting";
import { useStore } from "../../core/store";
import { count, counted, duration } from "../../core/units";
import type { ListingChunk, ListingLine } from "../../data/listing";
import { optionalTable } from "../../data/tables";
import { bind, Search, Segments } from "../../ui/Controls";
import { Bar, Figure } from "../../ui/Figure";
import { highlight, type Language } from "../../ui/highlight";
import { Toolbar } from "../../ui/Layout";
import { Deferred, Empty } from "../../ui/States";
import { Name } from "../../ui/Text";
import { useOnChange } from "../../ui/useOnChange";
import { VirtualList } from "../../ui/VirtualList";
import { ProgramMenu, useProgram } from "../ProgramMenu";

const STAGES = [
  ["jaxpr", "jaxpr"],
  ["stablehlo", "StableHLO"],
  ["hlo", "Optimized HLO"],
] as const;

type Stage = (typeof STAGES)[number][0];

/** Null shows the last stage that the program reached. */
const STAGE = new Setting<Stage | null>(null);
const QUERY = new Setting("");

const LONGEST_LINE = 4000;

export function IrView() {
  const store = useStore();
  const choice = useProgram((program) => STAGES.some(([stage]) => program.parts.includes(stage)));
  const chosen = store.setting(STAGE);
  const query = store.setting(QUERY);
  const [step, setStep] = useState(0);
  const { program } = choice;
  if (!program) {
    return (
      <Empty
        cause="This report holds no IR."
        remedy="Capture a jitted function, or load an HLO file or a trace that embeds one."
      />
    );
  }
  const stage =
    chosen.value ?? STAGES.findLast(([each]) => program.parts.includes(each))?.[0] ?? "hlo";
  const search = (text: string) => {
    query.value = text;
    setStep(0);
  };
  return (
    <>
      <Toolbar>
        <ProgramMenu {...choice} />
        <Segments<Stage | null> label="Stage" options={STAGES} {...bind(chosen)} value={stage} />
        <Search
          label="Search"
          value={query.value}
          onChange={search}
          onStep={(by) => setStep(step + by)}
        />
      </Toolbar>
      {program.parts.includes(stage) ? (
        <Deferred<ListingChunk> chunk={`${stage}/${program.index}`}>
          {(chunk) => (
            <Listing
              key={`${stage}/${program.index}`}
              lines={rowsOf(chunk.rows)}
              program={program.program}
              language={stage}
              query={query.value}
              step={step}
              setStep={setStep}
            />
          )}
        </Deferred>
      ) : (
        <Empty
          cause={`This stage of \`${program.program}\` was not recorded.`}
          remedy={
            stage === "hlo"
              ? "It was only lowered, or its compilation failed. A full target such as `h100` compiles it."
              : "Traces and dumps hold HLO alone. Capture the function live, or pass it to `jaxinspect.lower()`."
          }
        />
      )}
    </>
  );
}

interface Props {
  lines: ListingLine[];
  program: string;
  language: Language;
  query: string;
  /** How often the user went on to the next match. */
  step: number;
  setStep(step: number): void;
}

function Listing({ lines, program, language, query, step, setStep }: Props) {
  const store = useStore();
  const selection = store.selection.value;
  const ops = optionalTable(store, "ops");
  const times = useMemo(
    () =>
      new Map(
        ops.filter((op) => op.program === program && op.time_us).map((op) => [op.op, op.time_us]),
      ),
    [ops, program],
  );
  const timed = language === "hlo" && times.size > 0;
  const longest = useMemo(() => max(times.values(), (time) => time), [times]);
  const letters = useMemo(
    () =>
      Math.min(
        LONGEST_LINE,
        max(lines, (line) => line.text.length),
      ),
    [lines],
  );
  const places = useMemo(() => max(lines, (line) => place(line).length), [lines]);
  // HLO starts with its smallest helpers. What people look for is the slowest op, or the entry.
  const opening = useMemo(
    () =>
      lines.findIndex((line) =>
        timed ? times.get(line.op ?? "") === longest : line.text.startsWith("ENTRY "),
      ),
    [lines, timed, times, longest],
  );
  const [first, setFirst] = useState(-1);
  useOnChange([opening], () => setFirst(selection || query ? -1 : opening));
  const [clicked, setClicked] = useState(-1);
  const selected = useCallback(
    (line: ListingLine) =>
      language === "hlo" ? covers(selection, { ...line, program }) : onLine(selection, line),
    [language, selection, program],
  );
  const hits = useMemo(() => {
    const needle = query.toLowerCase();
    const test = query ? (line: ListingLine) => line.text.toLowerCase().includes(needle) : selected;
    return lines.flatMap((line, i) => (test(line) ? [i] : []));
  }, [lines, query, selected]);
  const from = query ? 0 : Math.max(0, hits.indexOf(clicked));
  const hit = (((from + step) % hits.length) + hits.length) % hits.length;

  const row = (index: number) => {
    const line = lines[index];
    const time = times.get(line.op ?? "");
    const content = [
      <span
        class="gutter"
        style={{ gridTemplateColumns: margins.map((px) => `${px}px`).join(" ") }}
      >
        <span class="cell numeric dim">{index + 1}</span>
        <span class="cell dim">{line.line != null && <Name text={place(line)} />}</span>
        {timed && (
          <span class="cell numeric">
            {time != null && (
              <Bar share={time / longest}>
                <Figure value={time} format={duration} />
              </Bar>
            )}
          </span>
        )}
      </span>,
      <span role="gridcell" class="cell code source">
        {highlight(line.text.slice(0, LONGEST_LINE), language, query)}
        {line.text.length > LONGEST_LINE && "…"}
      </span>,
    ];
    return {
      content,
      selected: selected(line),
      class: query && index === hits[hit] ? "current" : "",
    };
  };
  const activate = (index: number) => {
    const line = lines[index];
    setClicked(index);
    if (!query) setStep(0);
    if (line.op != null || line.line != null) store.select(selectRow({ ...line, program }));
  };
  const margins = [
    `${lines.length}`.length * 7.5 + 10,
    Math.min(130, places * 6.6 + 22),
    timed ? 64 : 0,
  ];
  const gutter = margins[0] + margins[1] + margins[2];
  return (
    <>
      <VirtualList
        label="IR"
        class="plain ir"
        count={lines.length}
        row={row}
        tracks={`${gutter}px 1fr`}
        minWidth={`${gutter + letters * 7.4 + 24}px`}
        reveal={hits[hit] ?? (clicked < 0 && !query && !selection ? first : -1)}
        onActivate={activate}
      />
      <footer>
        {counted(lines.length, "line")}
        {query && !hits.length && " · no match"}
        {hits.length > 0 &&
          ` · ${query ? "match" : "selected line"} ${count(hit + 1)} of ${count(hits.length)} `}
        {hits.length > 1 && (
          <span class="segments">
            <button aria-label="Previous" onClick={() => setStep(step - 1)}>
              ↑
            </button>
            <button aria-label="Next" onClick={() => setStep(step + 1)}>
              ↓
            </button>
          </span>
        )}
      </footer>
    </>
  );
}
