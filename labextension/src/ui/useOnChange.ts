import { useLayoutEffect } from "preact/hooks";

/**
 * Runs an effect at first, and whenever one of the values changes. The effect sees the latest of
 * all else that it reads, but a change in those does not run it.
 */
export function useOnChange(values: unknown[], effect: () => void): void {
  // eslint-disable-next-line hooks/exhaustive-deps
  useLayoutEffect(() => void effect(), values);
}
