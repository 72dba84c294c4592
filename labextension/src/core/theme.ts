/** The colours, for style sheets and canvases alike. Backgrounds and fonts are the host's. */

const LIGHT = {
  text: "#1f2328",
  dim: "#5d646d",
  line: "#dcdfe4",
  wash: "#f4f5f7",
  paper: "#ffffff",
  edge: "#9aa1ab",
  grey: "#c3c8cf",
  host: "#d0d4da",
  select: "#0b62d6",
  failure: "#c4262e",
  keyword: "#7342b5",
  literal: "#0a6c5c",
  /** Safe for colour-blind readers, and light enough to carry text. */
  categories: ["#7ccbb4", "#f2bc66", "#b9a6e8", "#e8a3c6", "#9fd0ee", "#cfd37a", "#c3c8cf"],
  heat: [
    [255, 243, 219],
    [253, 200, 122],
    [246, 141, 76],
  ],
};

export type Palette = typeof LIGHT;

const DARK: Palette = {
  text: "#e4e6ea",
  dim: "#b3b9c2",
  line: "#ffffff29",
  wash: "#272a30",
  paper: "#111111",
  edge: "#6b727c",
  grey: "#50565f",
  host: "#454a52",
  select: "#6cb2ff",
  failure: "#ff8a86",
  keyword: "#c6a5f7",
  literal: "#74d0ba",
  categories: ["#1f6f5c", "#85590f", "#5f4c9e", "#8c4268", "#2a6488", "#60641c", "#50565f"],
  heat: [
    [54, 43, 29],
    [112, 70, 22],
    [163, 74, 20],
  ],
};

export function palette(dark: boolean): Palette {
  return dark ? DARK : LIGHT;
}

/** The one warm ramp, for a cost between 0 and 1. */
export function heat(colours: Palette, share: number): string {
  const position = Math.sqrt(Math.max(0, Math.min(1, share || 0))) * 2;
  const step = Math.min(1, Math.floor(position));
  const [from, to] = [colours.heat[step], colours.heat[step + 1]];
  return `rgb(${from.map((low, i) => Math.round(low + (to[i] - low) * (position - step)))})`;
}

export function cssVariables(colours: Palette): Record<string, string> {
  const plain = Object.entries(colours).filter(([, value]) => typeof value === "string");
  return Object.fromEntries([
    ...plain.map(([name, value]) => [`--${name}`, value]),
    ["--ground", hostGround()],
    ["--bar", heat(colours, colours === DARK ? 0.14 : 0.09)],
  ]);
}

/**
 * The viewer paints this behind itself, since VS Code puts white behind widgets in every theme.
 * Widget managers define JupyterLab's variables as well, always light, so those count only there.
 */
function hostGround(): string {
  if (document.body.dataset.jpThemeLight) return "var(--jp-layout-color0, var(--paper))";
  return "var(--vscode-editor-background, var(--colab-primary-surface-color, var(--paper)))";
}

function hostIsDark(): boolean {
  const { body, documentElement: root } = document;
  if (body.dataset.jpThemeLight) return body.dataset.jpThemeLight === "false";
  if (body.dataset.vscodeThemeKind) return !body.dataset.vscodeThemeKind.includes("light");
  const colab = root.getAttribute("theme");
  if (colab === "dark" || colab === "light") return colab === "dark";
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

/** Reports the host's theme now and on each change. Returns the clean-up. */
export function watchTheme(listener: (dark: boolean) => void): () => void {
  const update = () => listener(hostIsDark());
  const observer = new MutationObserver(update);
  const attributeFilter = ["data-jp-theme-light", "data-vscode-theme-kind", "theme"];
  observer.observe(document.body, { attributeFilter });
  observer.observe(document.documentElement, { attributeFilter });
  const media = matchMedia("(prefers-color-scheme: dark)");
  media.addEventListener("change", update);
  update();
  return () => {
    observer.disconnect();
    media.removeEventListener("change", update);
  };
}
