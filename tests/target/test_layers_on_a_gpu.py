"""A GPU's compiler fuses, merges and calls libraries, and the layers still get their work."""

import pytest
import three_blocks

import jaxinspect
from jaxinspect._capture.target import install

pytestmark = [
    pytest.mark.target,
    pytest.mark.skipif(
        not install.folder("cuda").is_dir(), reason="needs: jaxinspect install cuda"
    ),
]


@pytest.mark.parametrize("build", [three_blocks.nnx_step, three_blocks.equinox_step])
def test_each_product_goes_to_its_layer(build):
    step, args, path = build()
    rows = {row["path"]: row for row in jaxinspect.lower(step, *args, target="h100").modules}
    for block in range(3):
        for part in ("/up", "/down"):
            flops = rows[path.format(block) + part]["flops"]
            assert flops == pytest.approx(three_blocks.flops_by_hand(block) / 2, rel=0.1)
