import re

import jax
import jax.numpy as jnp
import pytest
from playwright.sync_api import expect

import jaxinspect
from jaxinspect._model.events import Target
from jaxinspect._units import size

pytestmark = pytest.mark.browser

ALIVE = "Bytes alive over the schedule"


def nearest(points):
    distances = points @ points.T
    return jnp.sort(distances, axis=1)[:, :3]


def test_the_peak_and_the_line_that_holds_it(show, transformer):
    viewer = show(transformer, "Memory")
    expect(viewer.label("Step")).to_contain_text("At the peak")
    expect(viewer.label("Step")).to_contain_text(size(transformer.programs[0]["peak_bytes"]))
    holder = max(transformer.lines, key=lambda row: row["peak_bytes"] or 0)
    place = f"models.py:{holder['line']}"
    expect(viewer.main.locator(".legend")).to_contain_text(f"{place} {size(holder['peak_bytes'])}")
    viewer.main.locator(".legend").get_by_text(place).click()
    expect(viewer.label("Step")).to_contain_text(f"{size(holder['peak_bytes'])} of it selected")
    expect(viewer.tab("Source").selected("Source lines")).to_contain_text(holder["source"][:30])


def test_moving_over_it_lists_what_is_alive(show, transformer):
    viewer = show(transformer, "Memory")
    live = transformer.program("train_step").live_bytes
    for x, phase in ((250, "forward"), (900, "backward")):
        viewer.label(ALIVE).hover(position={"x": x, "y": 60})
        expect(viewer.label("Step")).not_to_contain_text("At the peak")
        text = viewer.label("Step").inner_text()
        step = int(re.search(r"Step ([\d,]+)", text)[1].replace(",", ""))
        assert size(live[step]) in text, phase
    viewer.label(ALIVE).hover(position={"x": 64, "y": 60})
    expect(viewer.rows("Buffers alive", "['kernel']").first).to_contain_text("argument, donated")


def test_stacking_zoom_and_the_buffers_picture(show, transformer):
    viewer = show(transformer, "Memory")
    legend = viewer.main.locator(".legend")
    viewer.label("Colour").select_option(label="By kind")
    expect(legend).to_contain_text(re.compile("arguments.*temporaries"))
    viewer.label("Colour").select_option(label="By name scope")
    expect(legend).to_contain_text("block ×12/attention")
    whole = viewer.picture(ALIVE)
    assert viewer.press("Zoom in").picture(ALIVE) != whole
    assert viewer.press("Fit").picture(ALIVE) == whole

    viewer.press("Buffers")
    viewer.label("Buffers by lifetime and offset").click(position={"x": 500, "y": 110})
    expect(viewer.chip).to_be_visible()
    expect(viewer.label("Step")).to_contain_text("of it selected")


def test_out_of_memory_opens_on_memory(show):
    kept = jnp.ones((1000, 1000))
    with pytest.raises(Exception, match="RESOURCE_EXHAUSTED"), jaxinspect.capture() as report:
        jax.jit(nearest)(jnp.ones((8_000_000, 1))).block_until_ready()
    viewer = show(report)
    expect(viewer.headline).to_contain_text(re.compile(r"Out of memory: nearest needs \d+\sTiB"))
    expect(viewer.rows("Buffers alive").first).to_contain_text("f32[8000000,8000000]")
    expect(viewer.main).to_contain_text(re.compile(r"cpu:0 held .* before"))
    viewer.press("Whole run")
    expect(viewer.rows("Arrays", "kept").first).to_contain_text(size(kept.nbytes))


def test_a_verdict_opens_on_memory(show):
    report = jaxinspect.lower(nearest, jax.ShapeDtypeStruct((2048, 4), jnp.float32))
    recording = report._subject.recording
    total = report.programs[0]["total_bytes"]
    recording.programs[0].target = Target("a100-40gb", "cuda", capacity_bytes=int(total * 1.2))
    viewer = show(jaxinspect.Report()._fill(recording))
    expect(viewer.headline).to_contain_text("fits with XLA_PYTHON_CLIENT_MEM_FRACTION=.9")
    expect(viewer.main).to_contain_text("not run")
    expect(viewer.label(ALIVE)).to_be_visible()
