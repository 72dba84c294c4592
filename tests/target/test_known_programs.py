"""What `jaxinspect check` would run on a GPU compiles for one, and does the work that it states."""

import jax
import pytest

import jaxinspect
from jaxinspect._capture.target import install
from jaxinspect._check.bench import as_users_file

pytestmark = [
    pytest.mark.target,
    pytest.mark.skipif(
        not install.folder("cuda").is_dir(), reason="needs: jaxinspect install cuda"
    ),
]


@pytest.mark.parametrize(
    "name", ["training_step", "loop", "convolution", "cudnn_attention", "pallas_kernel"]
)
def test_for_an_h100(name, monkeypatch):
    programs = as_users_file()
    programs._noise = lambda *shape, dtype="float32": jax.ShapeDtypeStruct(shape, dtype)
    with monkeypatch.context() as patched:
        patched.setattr(jax, "default_backend", lambda: "gpu")
        known = getattr(programs, name)(8)
    report = jaxinspect.lower(known.function, *known.args, target="h100")
    (row,) = report.programs
    assert 0 < row["total_bytes"] < 4 << 30, report.notes
    if known.flops:
        assert row["flops"] == pytest.approx(known.flops, rel=0.03)
    else:
        assert ["triton" in each["target"] for each in report.custom_calls] == [True]
