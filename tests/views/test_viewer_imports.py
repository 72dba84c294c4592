"""The viewer's modules import one way. Imports of types count too."""

import graphlib
import re

import pytest

FOLDERS = ["core", "data", "ui", "views", "shell", "hosts"]
"""Each may import those before it."""


@pytest.fixture(scope="module")
def imports(project):
    source = (project / "labextension/src").resolve()
    found = {}
    for path in source.glob("*/**/*.ts*"):
        named = re.findall(r'(?:from |import ?\(?)"(\.[^"]*)"', path.read_text("utf-8"))
        found[path.relative_to(source).with_suffix("")] = {
            (path.parent / each).resolve().relative_to(source) for each in named
        }
    assert set() < set().union(*found.values()) <= found.keys()
    return found


def test_there_is_no_cycle(imports):
    assert set(graphlib.TopologicalSorter(imports).static_order()) == imports.keys()


def test_folders_import_only_those_below(imports):
    wrong = [
        (str(module), str(imported))
        for module, named in imports.items()
        for imported in named
        if FOLDERS.index(imported.parts[0]) > FOLDERS.index(module.parts[0])
    ]
    assert wrong == []
