/** The standalone page: every chunk is inside the file. */
import { embedded, type Payload } from "../core/host";
import { mount } from "../shell/mount";

const payload: Payload = JSON.parse(document.getElementById("payload")?.textContent ?? "");
const element = document.getElementById("report") as HTMLElement;
element.replaceChildren();
mount(element, { fill: true, chunk: async (name) => embedded(payload.chunks, name) });
