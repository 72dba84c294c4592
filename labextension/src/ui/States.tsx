/** What a view shows in place of its content: empty, loading, left out, or failed. */
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { useStore } from "../core/store";
import { Link, Prose } from "./Text";

export function Empty({ cause, remedy }: { cause: string; remedy?: string }) {
  return (
    <div class="state empty">
      <p>
        <Prose text={cause} />
      </p>
      {remedy && (
        <p class="dim">
          <Prose text={remedy} />
        </p>
      )}
    </div>
  );
}

export function Loading() {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      {[62, 84, 48, 73, 55].map((width) => (
        <i style={{ width: `${width}%` }} />
      ))}
      <p class="dim">Loading. A busy kernel answers when its cell ends.</p>
    </div>
  );
}

function LeftOut() {
  const store = useStore();
  return (
    <div class="state left-out">
      <p>This part was left out of the notebook, and no kernel holds it now.</p>
      <p class="dim">
        <Prose text="Run the cell again. A notebook keeps 1 MB of a report; `%%lower --save FILE` keeps everything." />{" "}
        <Link onClick={() => store.retry()}>Try again</Link>
      </p>
    </div>
  );
}

/** Says which of the current view's data the notebook kept only in part. */
export function CutNotice() {
  const cuts = useStore().cuts();
  if (!cuts.length) return null;
  return (
    <p class="cut" role="note">
      This view is incomplete, and so are its sums. The notebook kept only {cuts.join("; ")}.{" "}
      <span class="dim">
        <Prose text="Run the cell again to see all. `%%lower --save FILE` keeps everything." />
      </span>
    </p>
  );
}

export function Failed({ message }: { message: string }) {
  return (
    <div class="state failed" role="alert">
      <p class="failure">This could not be shown.</p>
      <p>
        <Prose text={message} />
      </p>
    </div>
  );
}

/** Shows its children once a chunk has arrived. */
export function Deferred<T>(props: { chunk: string; children(value: T): ComponentChildren }) {
  const loaded = useStore().chunk<T>(props.chunk);
  if (loaded.state === "loading") return <Loading />;
  if (loaded.state === "absent") return <LeftOut />;
  if (loaded.state === "failed") return <Failed message={loaded.message} />;
  return <>{props.children(loaded.value)}</>;
}

/** Keeps a fault in one view from taking the others down. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((caught) => console.error(caught));
  return error ? <Failed message={`${error}`} /> : <>{children}</>;
}
