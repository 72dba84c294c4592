/** Saved reports, traces and archives as documents. The server reads them; the browser never does. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { URLExt } from "@jupyterlab/coreutils";
import {
  ABCWidgetFactory,
  Base64ModelFactory,
  type DocumentRegistry,
  DocumentWidget,
} from "@jupyterlab/docregistry";
import { type Contents, ServerConnection } from "@jupyterlab/services";
import { ViewerWidget } from "./viewer-widget";

const FILE_TYPES = [
  { name: "jaxinspect", displayName: "jaxinspect report", extensions: [".jaxinspect"] },
  {
    name: "xplane",
    displayName: "Profiler trace",
    extensions: [".xplane.pb", ".xplane.pb.gz", ".xplane.pb.xz", ".json.gz"],
  },
  { name: "hlo-proto", displayName: "HLO", extensions: [".hlo.pb", ".hlo.pb.gz", ".hlo.pb.xz"] },
  { name: "pprof", displayName: "Memory profile", extensions: [".prof"] },
  // An nsys-jax archive can have any name, and JupyterLab has no viewer of its own for these.
  {
    name: "profile-archive",
    displayName: "Archive",
    extensions: [".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2"],
  },
];
const MODEL = "jaxinspect";

/** With no file format, JupyterLab opens a document without downloading its content. */
class ContentlessModelFactory extends Base64ModelFactory {
  get name(): string {
    return MODEL;
  }

  get fileFormat(): Contents.FileFormat {
    return null;
  }
}

/** All chunks come from the version of the file that the first one did. */
function chunksOf(settings: ServerConnection.ISettings, context: DocumentRegistry.Context) {
  const url = URLExt.join(settings.baseUrl, "jaxinspect", "chunk");
  let version = "";
  return async (name: string) => {
    const query = URLExt.objectToQueryString({ path: context.localPath, name, version });
    const response = await ServerConnection.makeRequest(url + query, {}, settings);
    version ||= response.headers.get("X-Jaxinspect-Version") ?? "";
    if (response.status === 204) return null;
    if (response.ok) return new Uint8Array(await response.arrayBuffer());
    const body = await response.json().catch(() => null);
    throw new Error(
      body?.message ??
        "The Jupyter server does not run jaxinspect's extension. Install jaxinspect in the " +
          "server's environment, and restart the server.",
    );
  };
}

class ReportFactory extends ABCWidgetFactory<DocumentWidget> {
  constructor(private readonly settings: ServerConnection.ISettings) {
    const names = FILE_TYPES.map((type) => type.name);
    super({
      name: "jaxinspect",
      modelName: MODEL,
      fileTypes: names,
      defaultFor: names,
      readOnly: true,
    });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget {
    // JupyterLab would copy each file that it opens, and a trace can be gigabytes.
    context.createCheckpoint = async () => ({
      id: "none",
      last_modified: new Date().toISOString(),
    });
    context.save = async () => {};
    const content = new ViewerWidget();
    const show = () => content.present({ fill: true, chunk: chunksOf(this.settings, context) });
    const revert = context.revert.bind(context);
    context.revert = () => revert().then(show);
    void show();
    return new DocumentWidget({ content, context });
  }
}

export function registerDocuments(app: JupyterFrontEnd): void {
  for (const type of FILE_TYPES) app.docRegistry.addFileType({ ...type, fileFormat: "base64" });
  app.docRegistry.addModelFactory(new ContentlessModelFactory());
  app.docRegistry.addWidgetFactory(new ReportFactory(app.serviceManager.serverSettings));
}
