"""The widget under the style rules of VS Code and of Colab, neither of which can be opened here.

The page stands in for their widget managers: it runs our loader, and passes its messages to a
real `ReportWidget`.
"""

import base64

import pytest
from browser.viewer import Viewer
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

# A widget manager brings JupyterLab's variables, with their light values.
WIDGET_MANAGER = ":root { --jp-layout-color0: white; --jp-ui-font-family: sans-serif }"
VS_CODE_THEMES = {
    "light": ("#ffffff", "#3b3b3b"),
    "dark": ("#1f1f1f", "#cccccc"),
    "high-contrast": ("#000000", "#ffffff"),
    "high-contrast-light": ("#ffffff", "#292929"),
}


def vs_code(theme, *, in_a_box=False):
    """It wraps a widget twice in a class whose background is white in every theme."""
    ground, text = VS_CODE_THEMES[theme]
    view = '<div id="view"></div>'
    return f"""<html style="--vscode-editor-background:{ground};--vscode-editor-foreground:{text}">
    <style>
      {WIDGET_MANAGER}
      html {{ background: {ground} }}
      body {{ color: {text}; font: 13px sans-serif }}
      .cell-output-ipywidget-background {{ background: white !important }}
    </style>
    <body class="vscode-{theme}" data-vscode-theme-kind="vscode-{theme}">
      <div id="output" class="cell-output-ipywidget-background" style="padding:8px">
        <div class="cell-output-ipywidget-background">
          {f'<div class="widget-box">{view}</div>' if in_a_box else view}
    """


def colab(theme):
    ground, text = {"light": ("#ffffff", "#212121"), "dark": ("#383838", "#d5d5d5")}[theme]
    return f"""<html theme="{theme}" style="--colab-primary-surface-color:{ground}">
    <style>{WIDGET_MANAGER} body {{ background: {ground}; color: {text} }}</style>
    <body><div id="view"></div>"""


RENDER = """async ({ state, answering }) => {
    const listeners = new Set();
    const model = {
        get: (key) => state[key],
        set: (key, value) => (state[key] = value),
        save_changes() {},
        on: (event, listener) => event == "msg:custom" && listeners.add(listener),
        off: (event, listener) => listeners.delete(listener),
        async send(content) {
            if (!answering) return;
            const [reply, encoded] = await askKernel(content);
            const bytes = (text) => Uint8Array.from(atob(text), (each) => each.charCodeAt());
            for (const listener of [...listeners]) listener(reply, encoded.map(bytes));
        },
    };
    const script = new Blob([state._esm], { type: "text/javascript" });
    const loader = await import(URL.createObjectURL(script));
    loader.default.render({ model, el: document.getElementById("view") });
}"""

FAINT_TEXTS = """(root) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
        for (pen.fillStyle of ["white", ...layers]) pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((each) => {
            const share = each / 255;
            return share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4;
        });
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const grounds = (node) => !node ? [] : [
        ...grounds(node.parentElement ?? node.parentNode.host),
        getComputedStyle(node).backgroundColor,
    ];
    const texts = [...(root.shadowRoot ?? root).querySelectorAll(":not(svg *, :disabled)")].filter(
        (node) => node.checkVisibility() && [...node.childNodes].some((each) => each.data?.trim()),
    );
    const faint = texts.flatMap((node) => {
        const behind = grounds(node);
        const ratio = luminance([...behind, getComputedStyle(node).color]) / luminance(behind);
        const contrast = Math.max(ratio, 1 / ratio);
        return contrast < 4.5 ? [`${node.textContent.slice(0, 40)}: ${contrast.toFixed(2)}`] : [];
    });
    return [texts.length, faint];
}"""


@pytest.fixture
def embed(page, recurrence, monkeypatch, tmp_path):
    widget, replies = recurrence.widget(), []
    monkeypatch.setattr(widget, "send", lambda *reply: replies.append(reply))

    def ask_kernel(content):
        widget._handle_custom_msg(content, [])
        reply, buffers = replies.pop()
        return reply, [base64.b64encode(each).decode() for each in buffers]

    def open_page(html, *, answering=True):
        (tmp_path / "host.html").write_text(f"<!doctype html>{html}")
        page.goto((tmp_path / "host.html").as_uri())
        page.evaluate(RENDER, {"state": widget.get_state(), "answering": answering})
        return Viewer(page.locator(".jaxinspect"))

    page.expose_function("askKernel", ask_kernel)
    yield open_page
    widget.close()


def assert_readable(root, where=""):
    count, faint = root.evaluate(FAINT_TEXTS)
    assert count > 5
    assert faint == [], where


@pytest.mark.parametrize(
    "html",
    [vs_code("dark"), vs_code("light"), colab("dark")],
    ids=["vs-code-dark", "vs-code-light", "colab-dark"],
)
def test_every_view_can_be_read(embed, html):
    viewer = embed(html)
    expect(viewer.headline).to_be_visible()
    for view in viewer.tour():
        assert_readable(viewer.root, view)


@pytest.mark.parametrize("theme", VS_CODE_THEMES)
@pytest.mark.parametrize("in_a_box", [False, True])
def test_vs_codes_white_stays_only_behind_other_widgets(embed, page, theme, in_a_box):
    html = vs_code(theme, in_a_box=in_a_box)
    embed(html, answering=False)
    assert_readable(page.locator(".jaxinspect-summary"))
    viewer = embed(html)
    expect(viewer.rows("Programs").first).to_be_visible()
    assert_readable(viewer.root)
    behind = "rgb(255, 255, 255)" if in_a_box else "rgba(0, 0, 0, 0)"
    expect(page.locator("#output")).to_have_css("background-color", behind)
