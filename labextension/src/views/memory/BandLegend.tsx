import { place, selectLine } from "../../core/selection";
import { useStore } from "../../core/store";
import { palette } from "../../core/theme";
import { shorten, size } from "../../core/units";
import { useSourceText } from "../../data/sources";
import { Legend } from "../../ui/Layout";
import { Link } from "../../ui/Text";
import type { Band } from "./bands";

const LONGEST_LABEL = 30;

/** Scopes differ in their inner names, so a long path loses its outer ones. */
function brief(label: string): string {
  const names = label.split("/");
  const from = (first: number) => [...(first ? ["…"] : []), ...names.slice(first)].join("/");
  const fits = names.findIndex((_, first) => from(first).length <= LONGEST_LABEL);
  return shorten(from(fits < 0 ? names.length - 1 : fits), LONGEST_LABEL);
}

/** What each band holds at one step. A band that is a source line selects it. */
export function BandLegend({ bands, step }: { bands: Band[]; step: number }) {
  const store = useStore();
  const { categories } = palette(store.dark.value);
  const sourceOf = useSourceText();
  const items = bands.map(({ label, colour, bytes, members: [first] }) => ({
    colour: categories[colour],
    label: (
      <span title={label}>
        {label === place(first) ? (
          <Link title={sourceOf(first)} onClick={() => store.select(selectLine(first))}>
            {brief(label)}
          </Link>
        ) : (
          brief(label)
        )}{" "}
        <span class="amount dim">{size(bytes[step])}</span>
      </span>
    ),
  }));
  return (
    <div class="bands">
      <Legend items={items} />
    </div>
  );
}
