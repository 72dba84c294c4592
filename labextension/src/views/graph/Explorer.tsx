/** The graph of one program with its search, focus and side panel. */
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { descending, matcher } from "../../core/lists";
import { onLine, place, selectLine, selectRow } from "../../core/selection";
import { Setting } from "../../core/setting";
import { useStore } from "../../core/store";
import { palette } from "../../core/theme";
import { count, counted } from "../../core/units";
import {
  type CriticalChunk,
  type Instruction,
  type Module,
  type ModuleChunk,
  moduleOf,
} from "../../data/module";
import type { Program } from "../../data/report";
import { useSourceText } from "../../data/sources";
import { optionalTable } from "../../data/tables";
import { bind, Menu, type Option, Search, Toggle } from "../../ui/Controls";
import { Legend, Toolbar } from "../../ui/Layout";
import { Deferred, Empty } from "../../ui/States";
import { useOnChange } from "../../ui/useOnChange";
import { OpDetails } from "../OpDetails";
import { Flow } from "./flow";
import { type Focus, focused } from "./focus";
import { CriticalNotice, FocusActions, FocusNotice } from "./FocusBar";
import { GroupDetails } from "./GroupDetails";
import { type GraphNode, MAX_CHILDREN, rootNode } from "./groups";
import { COLOURED_KINDS, type Colouring, Painter } from "./painter";
import { Pane } from "./Pane";
import { Unoptimized } from "./Unoptimized";

const COLOURINGS: Option<Colouring>[] = [
  ["time", "By time"],
  ["memory", "By memory"],
  ["kind", "By kind"],
];

const COLOURING = new Setting<Colouring>("time");
const SHOW_PLUMBING = new Setting(false);
const SHOW_UNOPTIMIZED = new Setting(false);
const SHOW_CRITICAL = new Setting(false);

interface Props {
  program: Program;
  module: Module;
  menu: ComponentChildren;
}

export function Explorer({ program, module, menu }: Props) {
  const store = useStore();
  const all = module.instructions;
  const selection = store.selection.value;
  const timed = Boolean(program.time_us);
  const chosenColouring = store.setting(COLOURING);
  const colouring = chosenColouring.value === "time" && !timed ? "memory" : chosenColouring.value;
  const plumbing = store.setting(SHOW_PLUMBING);
  const beside = store.setting(SHOW_UNOPTIMIZED);
  const showCritical = store.setting(SHOW_CRITICAL);
  const [query, setQuery] = useState("");
  const [focus, setFocus] = useState<Focus | null>(null);
  const [pathFrom, setPathFrom] = useState<number | null>(null);
  const [other, setOther] = useState<{
    group?: GraphNode;
    early?: Instruction;
    during: unknown;
  } | null>(null);
  const { group = null, early = null } = other?.during === selection ? other : {};

  const ops = optionalTable(store, "ops");
  const sourceOf = useSourceText();
  const flow = useMemo(() => new Flow(module, plumbing.value), [module, plumbing.value]);
  const painter = useMemo(() => {
    const mine = ops.filter((op) => op.program === program.program);
    return new Painter(flow, new Map(mine.map((op) => [op.op, op.time_us ?? 0])), sourceOf);
  }, [flow, ops, program, sourceOf]);
  const members = useMemo(() => focus && focused(flow, focus), [flow, focus]);
  const root = useMemo(
    () =>
      members?.length
        ? rootNode(flow, members, MAX_CHILDREN)
        : rootNode(flow, flow.members(flow.module.entry)),
    [flow, members],
  );
  const hasPath = timed && program.parts.includes("critical");
  const path =
    hasPath && showCritical.value ? store.chunk<CriticalChunk>(`critical/${program.index}`) : null;
  const chain = path?.state === "ready" ? path.value : null;
  const critical = useMemo(
    () => new Set(chain && module.indicesOf([...chain.ops, ...chain.nested])),
    [module, chain],
  );
  const hits = useMemo(() => {
    if (!query.trim()) return [];
    const test = matcher(query);
    const words = (op: Instruction) =>
      `${op.name} ${op.opcode} ${op.title} ${op.shape} ${place(op)} ${op.scope.join("/")}`;
    const found = [...all.keys()].filter((i) => flow.visible(i) && test(words(all[i])));
    return descending(found, (i) => (all[i].name === query.trim() ? Infinity : painter.time(i)));
  }, [query, all, flow, painter]);
  const marked = useMemo(() => {
    if (hits.length) return new Set(hits.flatMap((i) => module.enclosing(i)));
    return module.matching((op) => selection?.op == null && onLine(selection, op));
  }, [module, hits, selection]);

  const here = (selection?.program ?? program.program) === program.program;
  const selected = here ? module.byName.get(selection?.op ?? "") : undefined;
  const select = (index: number) =>
    store.select(selectRow({ ...all[index], program: program.program, op: all[index].name }));
  useOnChange([selected], () => {
    if (selected != null && pathFrom != null && selected !== pathFrom)
      setFocus({ mode: "path", op: pathFrom, other: selected });
    else if (
      selected != null &&
      members &&
      !module.enclosing(selected).some((i) => members.includes(i))
    )
      setFocus(null);
    if (selected !== pathFrom) setPathFrom(null);
    if (selected != null && !flow.visible(selected)) plumbing.value = true;
  });
  const pick = (node: GraphNode) => {
    setOther(null);
    if (node.type === "op") return select(node.members[0]);
    if (pathFrom != null) return;
    if (node.type === "line") store.select(selectLine(all[node.members[node.members.length - 1]]));
    setOther({ group: node, during: store.selection.peek() });
  };
  const hit = hits.indexOf(selected ?? -1);
  const step = (by: number) =>
    hits.length && select(hits[hit < 0 ? 0 : (hit + by + hits.length) % hits.length]);

  const { categories } = palette(store.dark.value);
  const status =
    pathFrom != null ? (
      `Pick or search for the other end of the path from ${all[pathFrom].name}.`
    ) : focus ? (
      <FocusNotice
        module={module}
        focus={focus}
        found={members?.length ?? 0}
        onClear={() => setFocus(null)}
      />
    ) : query.trim() ? (
      `${hit < 0 ? "" : `${count(hit + 1)} of `}${counted(hits.length, "match", "matches")}${hits.length ? ". Enter goes to the next." : ""}`
    ) : path ? (
      <CriticalNotice
        path={path}
        onFocus={(ops) => setFocus({ mode: "critical", ops: module.indicesOf(ops) })}
      />
    ) : colouring === "kind" ? (
      <Legend items={COLOURED_KINDS.map((label, i) => ({ label, colour: categories[i] }))} />
    ) : (
      `${counted(all.length, "instruction")}. Drag to pan; a double click opens a group or a fusion.`
    );
  const details = group ? (
    <GroupDetails node={group} flow={flow} painter={painter} onPick={select} />
  ) : early ? (
    <OpDetails program={program.program} op={early.name} unoptimized={early} />
  ) : (
    selected != null && (
      <>
        <FocusActions op={selected} onFocus={setFocus} onPathFrom={setPathFrom} />
        <OpDetails program={program.program} op={all[selected].name} />
      </>
    )
  );
  return (
    <>
      <Toolbar>
        {menu}
        <Search
          label="Name, opcode, shape or line"
          value={query}
          onChange={setQuery}
          onStep={step}
        />
        <Menu
          label="Colour"
          options={COLOURINGS.slice(timed ? 0 : 1)}
          {...bind(chosenColouring)}
          value={colouring}
        />
        {hasPath && (
          <Toggle
            {...bind(showCritical)}
            title="Mark the chain of dependent ops with the most time"
          >
            Critical path
          </Toggle>
        )}
        <Toggle {...bind(plumbing)} title="Show constants, tuples, get-tuple-elements and bitcasts">
          Plumbing
        </Toggle>
        <Toggle {...bind(beside)} title="Show the module before XLA's passes beside this one">
          Unoptimized
        </Toggle>
      </Toolbar>
      <div class="graph">
        {beside.value && (
          <div class="half" data-title="Unoptimized">
            {program.parts.includes("unoptimized") ? (
              <Deferred<ModuleChunk> chunk={`unoptimized/${program.index}`}>
                {(data) => (
                  <Unoptimized
                    program={program.program}
                    module={moduleOf(data)}
                    plumbing={plumbing.value}
                    colouring={colouring}
                    picked={early}
                    onPick={(early) => setOther({ early, during: store.selection.peek() })}
                  />
                )}
              </Deferred>
            ) : (
              <Empty
                cause="The unoptimized module was not recorded."
                remedy="Capture the function live, or load its dump folder."
              />
            )}
          </div>
        )}
        <div class="half" data-title={beside.value ? "Optimized" : undefined}>
          <Pane
            key={beside.value}
            name={`${program.program}/${JSON.stringify(focus)}`}
            label={program.program}
            {...{ flow, root, painter, colouring, selected, group, marked, critical }}
            onPick={pick}
          />
        </div>
        {details && (
          <aside class="side scroll" aria-label="Selected op" tabIndex={0}>
            {details}
          </aside>
        )}
      </div>
      <footer role="status" aria-label="Graph status">
        {status}
      </footer>
    </>
  );
}
