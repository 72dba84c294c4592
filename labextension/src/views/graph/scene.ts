/** What is drawn: each open group laid out by itself, inside its parent. */
import { shorten } from "../../core/units";
import type { Ruler } from "../../ui/measure";
import { type Edge, edgesOf } from "./edges";
import type { Flow } from "./flow";
import type { GraphNode } from "./groups";
import { type Layout, layOut, type Spot } from "./layout";

export interface Caption {
  title: string;
  detail: string;
  /** The title is a line of the user's code. */
  code: boolean;
}

export interface Rectangle extends Spot {
  width: number;
  height: number;
}

export interface Box extends Rectangle {
  node: GraphNode;
  parent: Box | null;
  caption: Caption;
  open: boolean;
  depth: number;
  /** Edges inside it that were left out because longer paths imply them. */
  hidden: number;
}

export interface Wire {
  edge: Edge;
  from: Box;
  to: Box;
  points: Spot[];
  label: Spot | null;
}

export interface Scene {
  width: number;
  height: number;
  /** Parents first. */
  boxes: Box[];
  wires: Wire[];
}

const NODE_HEIGHT = 35;
export const HEADER_HEIGHT = 28;
const PADDING = 10;
const MAX_LABELLED_EDGES = 45;

interface Sized {
  node: GraphNode;
  caption: Caption;
  width: number;
  height: number;
  inside?: { children: Sized[]; edges: Edge[]; hidden: number; layout: Layout };
}

export const labelWidth = (text: string) => text.length * 6.1 + 6;

export class SceneBuilder {
  private readonly edges = new Map<GraphNode, ReturnType<typeof edgesOf>>();
  private readonly layouts = new Map<string, Promise<Layout>>();

  constructor(
    private readonly root: GraphNode,
    private readonly flow: Flow,
    private readonly describe: (node: GraphNode) => Caption,
    private readonly ruler: Ruler,
  ) {}

  async build(open: ReadonlySet<string>): Promise<Scene> {
    const sized = await this.measure(this.root, open);
    const { width, height } = sized.inside?.layout ?? sized;
    const scene: Scene = { width, height, boxes: [], wires: [] };
    place(sized, null, { x: 0, y: 0 }, scene);
    return scene;
  }

  private async measure(node: GraphNode, open: ReadonlySet<string>): Promise<Sized> {
    const full = this.describe(node);
    const start = full.title.length > 28 ? `${full.title.slice(0, 27)}…` : full.title;
    const caption = {
      ...full,
      title: full.code ? start : shorten(full.title, 34),
      detail: shorten(full.detail, 44),
    };
    const style = {
      size: full.code ? 11 : 12,
      code: full.code,
      bold: node.type !== "op" && !full.code,
    };
    const title = Math.ceil(this.ruler(caption.title, style)) + (node.expandable ? 14 : 0);
    const detail = Math.ceil(this.ruler(caption.detail, { size: 10.5 }));
    if (node !== this.root && !(node.expandable && open.has(node.id))) {
      return { node, caption, width: Math.max(64, title + 20, detail + 20), height: NODE_HEIGHT };
    }
    const children = await Promise.all(node.children.map((child) => this.measure(child, open)));
    if (!this.edges.has(node)) this.edges.set(node, edgesOf(node, this.flow));
    const { edges, hidden } = this.edges.get(node) as ReturnType<typeof edgesOf>;
    const layout = await this.layout(node, children, edges);
    return {
      node,
      caption,
      width: Math.max(layout.width, title + detail + (hidden ? 150 : 10)) + 2 * PADDING,
      height: layout.height + HEADER_HEIGHT + PADDING,
      inside: { children, edges, hidden, layout },
    };
  }

  private layout(node: GraphNode, children: Sized[], edges: Edge[]): Promise<Layout> {
    const nodes = children.map(({ width, height }) => ({ width, height }));
    const key = `${node.id} ${nodes.map(({ width, height }) => `${width},${height}`).join(" ")}`;
    let layout = this.layouts.get(key);
    if (!layout) {
      // A cell is wide and low, so a few large parts, such as the two passes, go side by side.
      const large = children.filter((child) => child.node.type === "scope").length;
      const labelled = edges.length <= MAX_LABELLED_EDGES;
      layout = layOut({
        sideways: node === this.root && large >= 2 && children.length <= 4,
        nodes,
        edges: edges.map(({ from, to, back, label }) => ({
          from: back ? to : from,
          to: back ? from : to,
          labelWidth: labelled && label ? labelWidth(label) : 0,
        })),
      });
      this.layouts.set(key, layout);
    }
    return layout;
  }
}

function place({ inside }: Sized, parent: Box | null, origin: Spot, scene: Scene): void {
  if (!inside) return;
  const moved = ({ x, y }: Spot) => ({ x: x + origin.x, y: y + origin.y });
  const boxes = inside.children.map((child, i) => {
    const { node, caption, width, height } = child;
    const corner = moved(inside.layout.nodes[i]);
    const open = Boolean(child.inside);
    const box = {
      ...corner,
      width,
      height,
      node,
      parent,
      caption,
      open,
      depth: (parent?.depth ?? -1) + 1,
      hidden: child.inside?.hidden ?? 0,
    };
    scene.boxes.push(box);
    const margin = (width - (child.inside?.layout.width ?? 0)) / 2;
    place(child, box, { x: box.x + margin, y: box.y + HEADER_HEIGHT }, scene);
    return box;
  });
  inside.edges.forEach((edge, i) => {
    const { points, label } = inside.layout.edges[i];
    scene.wires.push({
      edge,
      from: boxes[edge.from],
      to: boxes[edge.to],
      points: (edge.back ? points.toReversed() : points).map(moved),
      label: label && moved(label),
    });
  });
}
