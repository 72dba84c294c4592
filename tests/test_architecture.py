"""Data moves one way, only the capture imports JAX, and its private names live in one file."""

import ast
import re

import pytest

MAY_IMPORT = {
    "_model": set(),
    "_formats": {"_model"},
    "_capture": {"_model", "_formats"},
    "_analysis": {"_model", "_formats"},
    "_views": {"_model", "_formats", "_analysis"},
    "_api": {"_model", "_formats", "_capture", "_analysis", "_views"},
    "_check": {"_model", "_formats", "_api"},
}
SHARED = {"_errors", "_units", "_files", "_gc"}


@pytest.fixture(scope="module")
def imports(project):
    found = []
    for path in (project / "jaxinspect").rglob("*.py"):
        file = path.relative_to(project / "jaxinspect")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found += [(file, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                found += [(file, f"{node.module}.{alias.name}") for alias in node.names]
    return found


def test_layers_import_only_those_below(imports):
    wrong = [
        (str(file), name)
        for file, name in imports
        if (layer := file.parts[0]) in MAY_IMPORT and name.startswith("jaxinspect._")
        if name.split(".")[1] not in {layer, "__version__", *MAY_IMPORT[layer], *SHARED}
    ]
    assert wrong == []


def test_only_the_capture_imports_jax_and_nothing_pickle(imports):
    def users(*modules):
        return {file.parts[0] for file, name in imports if name.split(".")[0] in modules}

    assert users("jax", "jaxlib") == {"_capture", "_check"}
    assert users("pickle", "tensorflow") == set()


def test_private_jax_modules_are_named_in_one_folder(project):
    files = (project / "jaxinspect").rglob("*.py")
    naming = {
        path.parent.name for path in files if re.search(r"jax\._src", path.read_text("utf-8"))
    }
    assert naming == {"jax_private"}


def test_every_module_but_the_top_is_private(project):
    names = [path.stem for path in (project / "jaxinspect").iterdir()]
    assert [name for name in names if not name.startswith("_") and name != "py"] == []
