/**
 * The tree of groups. No library lays out thousands of nodes, and nobody could read them, so a
 * group never has more than MAX_CHILDREN: first by the groups of `_analysis/hlo/outline.py`, then by
 * source line, and failing that in runs of the schedule.
 */
import { groupBy } from "../../core/lists";
import { place } from "../../core/selection";
import { counted } from "../../core/units";
import type { Instruction, Level } from "../../data/module";
import type { Flow } from "./flow";

export const MAX_CHILDREN = 40;
/** So few instructions read better without groups. */
const FLAT = 12;
/** More loose ops than this beside groups are gathered by line. */
const LOOSE = 4;
const RUN = 24;

export type NodeType = "op" | "scope" | "repeat" | "line" | "run" | "computation";

export class GraphNode {
  private found: GraphNode[] | undefined;

  constructor(
    /** The same whenever the tree is built again. */
    readonly id: string,
    readonly type: NodeType,
    readonly label: string,
    /** Instructions of one computation; for an op, itself. */
    readonly members: number[],
    private readonly make?: () => GraphNode[],
  ) {}

  get expandable(): boolean {
    return Boolean(this.make);
  }

  get children(): GraphNode[] {
    return (this.found ??= this.make?.() ?? []);
  }
}

interface Item {
  index: number;
  /** The instruction whose scope and line place it: for an argument, its first user. */
  guide: Instruction;
  path: string[];
  /** For each name of the path, the layer that it is a copy of. */
  layers: (string | null)[];
}

/** Without groups, as in a notebook that release 0.1.0 saved, the pass and the scopes must do. */
function levelsOf({ group, phase, scope }: Instruction): Level[] {
  return group ?? [...(phase ? [phase] : []), ...scope].map((name) => [name, null]);
}

export function rootNode(flow: Flow, members: number[], flatUpTo = FLAT): GraphNode {
  return new GraphNode("", "computation", "", members, () =>
    childrenOf(flow, "", members, flatUpTo),
  );
}

function childrenOf(flow: Flow, id: string, members: number[], flatUpTo: number): GraphNode[] {
  if (members.length > flatUpTo) return split(flow, id, items(flow, members), 0);
  const scopes = members.map((index) => flow.module.instructions[index].scope.at(-1));
  const differ = new Set(scopes.filter(Boolean)).size > 1;
  return members.map((index, i) => opNode(flow, index, differ ? scopes[i] : undefined));
}

function items(flow: Flow, members: number[]): Item[] {
  const all = flow.module.instructions;
  const anchors = new Map<number, number>();
  for (const index of members.toReversed()) {
    const follows =
      all[index].kind === "plumbing" ||
      (all[index].kind === "argument" && !all[index].shape.startsWith("("));
    const user = follows ? flow.outOf(index)[0]?.to : undefined;
    anchors.set(index, user == null ? index : (anchors.get(user) ?? user));
  }
  const anchor = (index: number) => anchors.get(index) as number;
  return members
    .toSorted((a, b) => anchor(a) - anchor(b) || a - b)
    .map((index) => {
      const guide = all[anchor(index)];
      const levels = levelsOf(guide);
      return {
        index,
        guide,
        path: levels.map(([name]) => name),
        layers: levels.map(([, layer]) => layer),
      };
    });
}

const indices = (group: Item[]) => group.map((item) => item.index);

/** An op that has no group to say which scope it is in says so itself. */
function opNode(flow: Flow, index: number, scope?: string): GraphNode {
  const { name, opcode, kind, title, called } = flow.module.instructions[index];
  const id = `op:${name}`;
  const branch = (computation: number, i: number) => {
    const label = opcode === "while" ? ["body", "condition"][i] : `branch ${i}`;
    const members = flow.members(computation);
    const inner = `${id}/${label}`;
    return new GraphNode(inner, "computation", label, members, () =>
      childrenOf(flow, inner, members, FLAT),
    );
  };
  const make = () =>
    called.length > 1
      ? inRuns(id, called.map(branch))
      : childrenOf(flow, id, flow.members(called[0]), opcode === "fusion" ? MAX_CHILDREN : FLAT);
  return new GraphNode(
    id,
    "op",
    scope && kind !== "argument" ? `${scope}: ${title}` : title,
    [index],
    called.length ? make : undefined,
  );
}

function split(flow: Flow, id: string, group: Item[], depth: number): GraphNode[] {
  while (
    group.every((item) => item.path[depth] != null && item.path[depth] === group[0].path[depth])
  )
    depth++;
  const scopes: Item[][] = [];
  const loose: Item[] = [];
  for (const [name, inside] of groupBy(group, (item) => item.path[depth] as string | undefined)) {
    if (name == null || inside.length === 1) for (const item of inside) loose.push(item);
    else scopes.push(inside);
  }
  const crowded = loose.length > (scopes.length ? LOOSE : RUN);
  const rest = crowded
    ? byLine(flow, id, loose)
    : loose.map((item) => opNode(flow, item.index, item.path[depth] && item.path.at(-1)));
  const position = new Map(group.map((item, i) => [item.index, i]));
  const first = (node: GraphNode) => position.get(node.members[0]) as number;
  return inRuns(
    id,
    [...foldLayers(flow, id, scopes, depth), ...gatherInputs(flow, id, rest)].sort(
      (a, b) => first(a) - first(b),
    ),
  );
}

function scopeNode(flow: Flow, parent: string, inside: Item[], depth: number): GraphNode {
  const { path } = inside[0];
  let end = depth + 1;
  while (path[end] != null && inside.every((item) => item.path[end] === path[end])) end++;
  const label = path.slice(depth, end).join(" / ");
  const id = `${parent}/${path[depth]}`;
  return new GraphNode(id, "scope", label, indices(inside), () => split(flow, id, inside, end));
}

function byLine(flow: Flow, parent: string, loose: Item[]): GraphNode[] {
  return [...groupBy(loose, (item) => place(item.guide))].flatMap(([line, inside]) => {
    const ops = () => inside.map((item) => opNode(flow, item.index));
    if (inside.length === 1) return ops();
    const id = `${parent}/@${line}`;
    return [
      new GraphNode(id, "line", line || "no line", indices(inside), () =>
        inRuns(id, gatherInputs(flow, id, ops())),
      ),
    ];
  });
}

/** Arguments, and the copies and zeros that a loop starts from, would make one very wide row. */
function gatherInputs(flow: Flow, parent: string, nodes: GraphNode[]): GraphNode[] {
  const all = flow.module.instructions;
  const prepares = (index: number) =>
    all[index].kind === "copy" || all[index].title === "broadcast";
  const feedsLoop = (index: number) =>
    prepares(index) && flow.outOf(index).some(({ to }) => all[to].opcode === "while");
  const startsLoop = (index: number) =>
    feedsLoop(index) || (prepares(index) && flow.outOf(index).some(({ to }) => feedsLoop(to)));
  const isInput = ({ type, members: [index] }: GraphNode) =>
    type === "op" && (all[index].kind === "argument" || startsLoop(index));
  const inputs = nodes.filter(isInput);
  if (inputs.length <= LOOSE || inputs.length === nodes.length) return nodes;
  const id = `${parent}/inputs`;
  const members = inputs.flatMap((node) => node.members);
  return [
    new GraphNode(id, "run", "inputs", members, () => inRuns(id, inputs)),
    ...nodes.filter((node) => !isInput(node)),
  ];
}

/** `Block_0` to `Block_11` become `Block ×12`. */
function foldLayers(flow: Flow, parent: string, scopes: Item[][], depth: number): GraphNode[] {
  return [...groupBy(scopes, ([item]) => item.layers[depth])].flatMap(([name, same]) => {
    const copies = same.map((inside) => scopeNode(flow, parent, inside, depth));
    if (name == null || copies.length === 1) return copies;
    const id = `${parent}/${name}×`;
    const members = copies.flatMap((copy) => copy.members);
    return [
      new GraphNode(id, "repeat", `${name} ×${copies.length}`, members, () => inRuns(id, copies)),
    ];
  });
}

function inRuns(parent: string, nodes: GraphNode[]): GraphNode[] {
  if (nodes.length <= MAX_CHILDREN) return nodes;
  const runs = Math.min(Math.ceil(nodes.length / RUN), RUN / 2);
  return Array.from({ length: runs }, (_, i) => {
    const inside = nodes.slice(
      Math.round((i * nodes.length) / runs),
      Math.round(((i + 1) * nodes.length) / runs),
    );
    const id = `${parent}/#${i}`;
    const members = inside.flatMap((node) => node.members);
    return new GraphNode(id, "run", `part ${i + 1} of ${runs}`, members, () => inRuns(id, inside));
  });
}

/** The nodes from the root down to an instruction's own, as far as the tree holds it. */
export function nodesTo(root: GraphNode, flow: Flow, index: number): GraphNode[] {
  const chain = new Set(flow.module.enclosing(index));
  const nodes = [];
  for (let node: GraphNode | undefined = root; node?.type !== "op" || node.members[0] !== index;) {
    node = node.children.find((child) => child.members.some((member) => chain.has(member)));
    if (!node) break;
    nodes.push(node);
  }
  return nodes;
}

/** The groups that are open at first: the largest, for as long as the picture stays small. */
export function openAtFirst(root: GraphNode, flow: Flow, budget: number): Set<string> {
  const all = flow.module.instructions;
  const weight = (node: GraphNode) =>
    node.members.reduce((total, i) => total + 1 + (all[i].kind === "control flow" ? 100 : 0), 0);
  const isCollective = ({ members, label }: GraphNode) =>
    members.some((i) => all[i].kind === "collective" && all[i].opcode.startsWith(label));
  const opens = (node: GraphNode) =>
    node.type === "op"
      ? all[node.members[0]].kind === "control flow" && node.expandable
      : (node.type === "scope" && !isCollective(node)) ||
        (node.type === "line" && node.members.some((i) => all[i].opcode === "while")) ||
        (node.type === "computation" && node.label !== "condition");
  const open = new Set<string>();
  let shown = root.children.length;
  for (let level = root.children; level.length;) {
    const next = [];
    const heaviest = Math.max(...level.map(weight));
    for (const node of level.filter(opens).sort((a, b) => weight(b) - weight(a))) {
      if (weight(node) < heaviest / 5 || shown + node.children.length - 1 > budget) continue;
      open.add(node.id);
      shown += node.children.length - 1;
      next.push(...node.children);
    }
    level = next;
  }
  return open;
}

export function opCount(node: GraphNode, flow: Flow): string {
  const working = node.members.filter((i) => flow.module.instructions[i].kind !== "argument");
  return working.length ? counted(working.length, "op") : counted(node.members.length, "argument");
}
