"""Imports go one way, and only the command line prints or exits."""

import ast
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    "common",
    "logs",
    "graph",
    "similarity",
    "evaluation",
    "serving",
    "tuning",
    "explanation",
    "comparison",
    "simulation",
    "report",
    "api",
    "cli",
]
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    )
    for file in ROOT.glob("itemgraph/*/**/*.py")
}


def imported_by(module):
    """Also inside functions and for type checkers alone."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def layer_of(module):
    return LAYERS.index(module.split(".")[1])


IMPORTS = [(module, other) for module in MODULES for other in imported_by(module) if other in MODULES]


def test_a_package_imports_only_from_those_before_it():
    assert len(IMPORTS) > len(MODULES)
    assert [(module, other) for module, other in IMPORTS if layer_of(other) > layer_of(module)] == []


def test_no_imports_form_a_circle():
    assert next(nx.simple_cycles(nx.DiGraph(IMPORTS)), None) is None


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_only_the_command_line_prints_or_exits(layer):
    for module, tree in MODULES.items():
        if LAYERS[layer_of(module)] == layer:
            called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
            assert not called & {"print", "exit", "sys.exit"}, module
            imported = set(imported_by(module)) - {"rich.filesize"}  # That one only words a size.
            assert not {other.split(".")[0] for other in imported} & {"click", "rich"}, module


def test_every_file_says_its_job():
    assert [module for module, tree in MODULES.items() if not ast.get_docstring(tree)] == []
