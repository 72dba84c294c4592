import { useState } from "preact/hooks";
import { selectRow } from "../../core/selection";
import { useStore } from "../../core/store";
import { duration, size } from "../../core/units";
import { useReport } from "../../data/report";
import type { FindingRow } from "../../data/tables";
import { Figure } from "../../ui/Figure";
import { highlight } from "../../ui/highlight";
import { Facts, Section } from "../../ui/Layout";
import { LineLink, Link, Prose } from "../../ui/Text";

const AT_FIRST = 4;

export function Findings() {
  const { findings } = useReport();
  const [all, setAll] = useState(findings.length <= AT_FIRST + 1);
  if (!findings.length) return null;
  return (
    <Section title="Findings">
      {(all ? findings : findings.slice(0, AT_FIRST)).map((finding, i) => (
        <Item finding={finding} first={i === 0} />
      ))}
      {!all && (
        <div class="more">
          <Link onClick={() => setAll(true)}>{findings.length - AT_FIRST} more</Link>
        </div>
      )}
    </Section>
  );
}

function Item({ finding, first }: { finding: FindingRow; first: boolean }) {
  const store = useStore();
  const [open, setOpen] = useState(first);
  const [advice, ...code] = (finding.fix ?? "").split("\n");
  const fix = advice && (
    <>
      <Prose text={advice} />
      {code.length > 0 && <pre>{code.map((line) => [highlight(line, "python"), "\n"])}</pre>}
    </>
  );
  const origin = (
    <>
      <code>{finding.rule}</code>
      {finding.program && ` in ${finding.program}`}
      {finding.op && [
        ", ",
        <Link onClick={() => store.select(selectRow(finding), "graph")}>{finding.op}</Link>,
      ]}
    </>
  );
  return (
    <details class="finding" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {finding.rule === "nan" ? (
          <span class="failure">not finite</span>
        ) : (
          <span>
            <Figure
              value={finding.cost_us ?? finding.cost_bytes}
              format={finding.cost_us == null ? size : duration}
            />
          </span>
        )}
        <span>
          <span class="twisty" />
          <Prose text={finding.message} />
        </span>
        <span>
          <LineLink at={finding} />
        </span>
      </summary>
      <Facts
        facts={[
          ["Fix", fix],
          ["Evidence", finding.evidence && <Prose text={finding.evidence} />],
          ["Rule", origin],
        ]}
      />
    </details>
  );
}
