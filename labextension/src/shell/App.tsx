import { useEffect } from "preact/hooks";
import { describe } from "../core/selection";
import { Setting } from "../core/setting";
import { useStore } from "../core/store";
import { cssVariables, palette } from "../core/theme";
import { counted } from "../core/units";
import type { Report } from "../data/report";
import { bind, Toggle } from "../ui/Controls";
import { Boundary, CutNotice, Deferred } from "../ui/States";
import { Name, Prose, Sentences } from "../ui/Text";
import { type Tab, tabsOf } from "./tabs";

const SHOW_NOTES = new Setting(false);

export function App() {
  const store = useStore();
  const dark = store.dark.value;
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") store.select(null);
  };
  const classes = ["app", store.host.fill ? "fill" : "", store.width.value < 820 ? "narrow" : ""];
  return (
    <div
      class={classes.join(" ")}
      data-theme={dark ? "dark" : "light"}
      style={cssVariables(palette(dark))}
      tabIndex={-1}
      onKeyDown={onKeyDown}
    >
      <Boundary>
        <Deferred<Report> chunk="report">{(report) => <Shell report={report} />}</Deferred>
      </Boundary>
    </div>
  );
}

function Shell({ report }: { report: Report }) {
  const store = useStore();
  const tabs = tabsOf(report);
  const tab = tabs.find((each) => each.id === (store.tab.value ?? report.opens_on)) ?? tabs[0];
  const showNotes = store.setting(SHOW_NOTES);
  useEffect(() => store.retry(), [store, tab]);
  return (
    <>
      <header>
        <p class="headline" title={report.headline}>
          <Prose text={report.headline} />
        </p>
        {report.notes.length > 0 && (
          <Toggle {...bind(showNotes)} title="What is missing from this report, and why">
            {counted(report.notes.length, "note")}
          </Toggle>
        )}
        {!store.host.fill && document.fullscreenEnabled && <FullScreen />}
      </header>
      {report.error && (
        <p class="error failure" title={report.error}>
          Stopped by {report.error}
        </p>
      )}
      {showNotes.value && (
        <div class="notes" aria-label="All notes" tabIndex={0}>
          <Sentences texts={report.notes} />
        </div>
      )}
      <nav>
        <TabList tabs={tabs} current={tab} />
        <Chip />
      </nav>
      <CutNotice />
      <main role="tabpanel" aria-label={tab.title}>
        <Boundary key={tab.id}>
          <tab.View />
        </Boundary>
      </main>
    </>
  );
}

function FullScreen() {
  const toggle = ({ currentTarget }: MouseEvent) =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : (currentTarget as Element).closest(".app")?.requestFullscreen();
  return (
    <button class="button icon" aria-label="Full screen" title="Full screen" onClick={toggle}>
      <svg width={13} height={13} fill="none" stroke="currentColor" stroke-width={1.2}>
        <path d="M1 4.5V1h3.5M8.5 1H12v3.5M12 8.5V12H8.5M4.5 12H1V8.5" />
      </svg>
    </button>
  );
}

function TabList({ tabs, current }: { tabs: Tab[]; current: Tab }) {
  const store = useStore();
  const onKeyDown = (event: KeyboardEvent) => {
    const at = tabs.indexOf(current);
    const moves: Record<string, number> = {
      ArrowRight: at + 1,
      ArrowLeft: at - 1,
      Home: 0,
      End: -1,
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = (moves[event.key] + tabs.length) % tabs.length;
    store.tab.value = tabs[next].id;
    ((event.currentTarget as HTMLElement).children[next] as HTMLElement).focus();
  };
  return (
    <div role="tablist" aria-label="Views" onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button
          role="tab"
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => (store.tab.value = tab.id)}
        >
          {tab.title}
        </button>
      ))}
    </div>
  );
}

function Chip() {
  const store = useStore();
  const selection = store.selection.value;
  if (!selection || !describe(selection)) return null;
  return (
    <span class="chip" role="status" aria-label="Selection">
      <Name
        text={(store.width.value < 820 && selection.op) || describe(selection)}
        title={describe(selection)}
      />
      <button
        aria-label="Clear the selection"
        title="Clear (Esc)"
        onClick={() => store.select(null)}
      >
        ×
      </button>
    </span>
  );
}
