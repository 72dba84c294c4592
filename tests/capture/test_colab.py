"""What Colab needs of an output, in a real kernel. CI also runs this with Colab's own versions.

Colab draws a third-party widget only if the output's metadata names its widget manager. Once that
is enabled, a hook adds the metadata to what is displayed, but not to a cell's last expression.
"""

import base64
import json
import zlib

import pytest

from jaxinspect._views.notebook.bundle import MIME_TYPE, WIDGET_TYPE

manager = pytest.importorskip("jupyter_client.manager")
pytest.importorskip("ipykernel")

MANAGER = {"colab": {"custom_widget_manager": {"url": "manager.js"}}}
COLAB = f"""import sys, types
output = sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
output._widgets = types.SimpleNamespace(_installed_url=None)

def name_the_manager(message):
    if {WIDGET_TYPE!r} in message["content"].get("data", ()):
        message["content"]["metadata"][{WIDGET_TYPE!r}] = {MANAGER!r}
    return message

def enable():
    if output._widgets._installed_url is None:
        get_ipython().display_pub.register_hook(name_the_manager)
    output._widgets._installed_url = "manager.js"

output.enable_custom_widget_manager = enable"""
DEFINE = """import jax, jax.numpy as jnp, jaxinspect, ipywidgets
@jax.jit
def step(x):
    return jnp.sort(x @ x)
x = jnp.ones((128, 128))"""


@pytest.fixture(scope="module")
def client():
    kernel, client = manager.start_new_kernel()
    for cell in (COLAB, DEFINE, "%load_ext jaxinspect", "%%lower -o report\nstep(x);"):
        outputs(client, cell)
    yield client
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def outputs(client, cell):
    messages = []
    reply = client.execute_interactive(
        cell, output_hook=messages.append, allow_stdin=True, timeout=120
    )
    assert reply["content"]["status"] == "ok", reply["content"]
    assert [each["content"] for each in messages if each["msg_type"] in ("stream", "error")] == []
    kinds = ("display_data", "execute_result")
    return [each["content"] for each in messages if each["msg_type"] in kinds]


def answer(client, kind, **content):
    """The buffer that comes back for a message of a front end."""
    request = client.session.msg(kind, content)
    client.shell_channel.send(request)
    while (reply := client.get_iopub_msg(timeout=60))["msg_type"] != "comm_msg":
        pass
    return bytes(reply["buffers"][0])


@pytest.mark.parametrize(
    "cell",
    [
        "%%lower\nstep(x);",
        "%lower step(x)",
        "display(report)",
        "report",
        "jaxinspect.lower(step, x)",
        "jaxinspect.diff(report, report)",
        "display(jaxinspect.diff(report, report))",
        "report.widget()",
        "display(report.widget())",
        "jaxinspect.diff(report, report).widget()",
    ],
)
def test_every_way_to_show_a_report_has_a_widget_its_manager_and_a_summary(client, cell):
    (shown,) = outputs(client, cell)
    assert shown["metadata"][WIDGET_TYPE] == MANAGER
    assert "step" in shown["data"]["text/html"]
    request = {"method": "custom", "content": {"request": "a", "chunk": "report"}}
    chunk = answer(client, "comm_msg", comm_id=shown["data"][WIDGET_TYPE]["model_id"], data=request)
    assert b'"headline"' in zlib.decompress(chunk)


def test_the_kernel_serves_the_extension_too(client):
    payload = outputs(client, "report")[0]["data"][MIME_TYPE]
    asked = {"id": payload["id"], "chunk": "sources"}
    chunk = answer(client, "comm_open", comm_id="a", target_name="jaxinspect", data=asked)
    assert chunk == base64.b64decode(payload["chunks"]["sources"])


def test_cells_have_their_numbers_even_those_from_before_the_extension(client):
    cell = "%%lower -o again\n\njax.jit(lambda x: jnp.sort(-step(x)))(x);\n\n"
    outputs(client, cell)
    outputs(client, cell)
    timed = "{(r['file'], r['line'], r['source']) for r in again.lines if r['time_us']}"
    (shown,) = outputs(client, f"import json; json.dumps(sorted({timed}))")
    lines = json.loads(shown["data"]["text/plain"].strip("'"))
    assert ["Cell 2", 4, "return jnp.sort(x @ x)"] in lines
    assert [f"Cell {shown['execution_count'] - 1}", 3, cell.split("\n")[2]] in lines
