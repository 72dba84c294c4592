import { useMemo } from "preact/hooks";
import { type Columns, rowsOf } from "../../core/decode";
import { descending, sum, sumKnown } from "../../core/lists";
import { Setting } from "../../core/setting";
import { useStore } from "../../core/store";
import { heat, palette } from "../../core/theme";
import { counted, duration } from "../../core/units";
import { useReport } from "../../data/report";
import type { Site } from "../../data/tables";
import * as column from "../../ui/columns";
import { Figure } from "../../ui/Figure";
import { highlight, type Language } from "../../ui/highlight";
import { Facts } from "../../ui/Layout";
import { Deferred, Empty } from "../../ui/States";
import { Table } from "../../ui/Table";
import { LineLink, Name, Prose } from "../../ui/Text";
import { PROGRAM } from "../ProgramMenu";

type Stage = [title: string, time_us: number | null, result: string | null, failed: boolean];

interface Row extends Site {
  program: string | null;
  name: string;
  eager: boolean;
  trace_us: number | null;
  lower_us: number | null;
  compile_us: number | null;
  cache: string | null;
  cache_reason: string | null;
  reason: string | null;
  error: string | null;
  source: string | null;
  stages: Stage[];
  /** After a failure, the IR of the stages before it. */
  ir: [title: string, language: Language, text: string][];
  group?: boolean;
}

const SHOW_EAGER = new Setting(false);
const CHOSEN = new Setting<Row | null>(null);

const totalOf = (row: Row) =>
  sumKnown([row.trace_us, row.lower_us, row.compile_us], (time) => time);

export function Compilations() {
  const { counts, split } = useReport();
  if (!counts.compiles) {
    return split.length ? (
      <Empty
        cause="Nothing was compiled: every program was warm."
        remedy="`%%lower --passes` shows XLA's passes for warm functions too."
      />
    ) : (
      <Empty
        cause="No compilation was recorded."
        remedy="Run a function for the first time under `%%lower`."
      />
    );
  }
  return (
    <Deferred<{ rows: Columns<Row> }> chunk="compiles">
      {(chunk) => <List all={rowsOf(chunk.rows)} />}
    </Deferred>
  );
}

function List({ all }: { all: Row[] }) {
  const store = useStore();
  const open = store.setting(SHOW_EAGER);
  const chosen = store.setting(CHOSEN);
  const rows = useMemo(() => {
    const ordered = descending(all, (row) => (row.error ? Infinity : totalOf(row)));
    const eager = ordered.filter((row) => row.eager && !row.error);
    if (eager.length < 2) return ordered;
    const [trace_us, lower_us, compile_us] = (["trace_us", "lower_us", "compile_us"] as const).map(
      (key) => sumKnown(eager, (row) => row[key]),
    );
    const name = counted(eager.length, "eager op");
    const group = {
      ...eager[0],
      name,
      program: null,
      trace_us,
      lower_us,
      compile_us,
      reason: null,
      line: null,
      group: true,
    };
    return [
      ...ordered.filter((row) => !row.eager || row.error),
      group,
      ...(open.value ? eager : []),
    ];
  }, [all, open.value]);
  const selected = store.selection.value?.program;
  const shown =
    chosen.value ??
    rows.find((row) => selected && row.program === selected) ??
    rows.find((row) => !row.group) ??
    all[0];
  const name = (row: Row) => (
    <span class="pair start">
      {row.eager && rows.some((each) => each.group) && (
        <span class="twisty">{row.group && (open.value ? "▾" : "▸")}</span>
      )}
      <Name text={row.program ?? row.name} />
    </span>
  );
  const why = (row: Row) =>
    row.error ? (
      <span class="failure">failed: {row.error}</span>
    ) : row.reason ? (
      <span title={row.reason}>
        <Prose text={row.reason} />
      </span>
    ) : (
      !row.group && <span class="dim">first call</span>
    );
  const columns = [
    column.cost<Row>("Total", duration, totalOf, rows, { width: 88 }),
    column.text<Row>("Function", (row) => row.program ?? row.name, {
      cell: name,
      extra: 20,
      width: "1.4fr",
    }),
    column.figure<Row>("Trace", duration, (row) => row.trace_us, { from: 820 }),
    column.figure<Row>("Lower", duration, (row) => row.lower_us, { from: 820 }),
    column.figure<Row>("XLA", duration, (row) => row.compile_us),
    column.text<Row>("Cache", (row) => (row.cache === "off" ? null : row.cache), {
      width: 60,
      hint: "The persistent cache",
    }),
    column.phrase<Row>("Why", (row) => row.error ?? row.reason, {
      cell: why,
      always: true,
      width: "2.4fr",
    }),
    column.where<Row>(),
  ];
  const choose = (row: Row) => {
    chosen.value = row;
    if (row.program) store.setting(PROGRAM).value = row.program;
  };
  const onSelect = (row: Row) => (row.group ? (open.value = !open.value) : choose(row));
  return (
    <>
      <Table
        label="Compilations"
        rows={rows}
        columns={columns}
        snug
        selected={(row) => row === shown}
        onSelect={onSelect}
      />
      <Pipeline row={shown} />
    </>
  );
}

function Pipeline({ row }: { row: Row }) {
  const colours = palette(useStore().dark.value);
  const total = sum(row.stages, ([, time]) => time);
  const cache = { hit: "Served from the persistent cache.", miss: "Missed.", off: "Off." }[
    row.cache ?? ""
  ];
  return (
    <aside class={row.error ? "drawer rest tall" : "drawer rest"} aria-label="Pipeline">
      <h3>
        <Name text={row.program ?? row.name} />
      </h3>
      <div class="scroll" tabIndex={0}>
        <div class="stages">
          {row.stages.map(([title, time, result, failed], i) => (
            <div
              class={failed ? "failed" : ""}
              style={time && !failed ? { borderColor: heat(colours, time / total) } : {}}
            >
              <div class="pair start">
                {i > 0 && <span class="dim">→</span>}
                <span class="one-line" title={title}>
                  {title}
                </span>
              </div>
              <div>
                {failed ? (
                  <span class="failure">failed after {duration(time)}</span>
                ) : (
                  <Figure value={time} format={duration} />
                )}
              </div>
              <div class="dim">{result}</div>
            </div>
          ))}
        </div>
        <Facts
          facts={[
            ["Error", row.error && <span class="failure wrap">{row.error}</span>],
            [
              row.error ? "At" : "Called at",
              row.line != null && [
                <LineLink at={row} />,
                " ",
                <code>{highlight(row.source?.trim() ?? "", "python")}</code>,
              ],
            ],
            ["Compiled again", row.reason && <Prose text={row.reason} />],
            [
              "Persistent cache",
              !row.error &&
                cache && [cache, " ", row.cache_reason && <Prose text={row.cache_reason} />],
            ],
          ]}
        />
        {row.ir.map(([title, language, text]) => (
          <details open={title === row.ir[row.ir.length - 1][0]}>
            <summary>{title}</summary>
            <pre>{text.split("\n").map((line) => [highlight(line, language), "\n"])}</pre>
          </details>
        ))}
      </div>
    </aside>
  );
}
