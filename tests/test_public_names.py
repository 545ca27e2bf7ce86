"""What help(), an editor and a type checker see of the Python API."""

import inspect
import pydoc
import re
import runpy
from pathlib import Path

import pytest

import itemgraph as ig
from itemgraph.cli.main import COMMANDS, cli

ROOT = Path(__file__).parents[1]
FUNCTIONS = [name for name in ig.__all__ if inspect.isfunction(getattr(ig, name))]


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in ig.__all__ if not re.search(rf"`(ig\.)?{name}\b", reference)] == []


def test_every_flag_is_in_the_reference_or_on_the_simulators_page():
    pages = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("reference.md", "simulator.md"))
    flags = {one.opts[0] for name in COMMANDS for one in cli.get_command(None, name).params}
    assert flags - {"source", "name"} - set(re.findall(r"--[a-z-]+", pages)) == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_explains_every_keyword(name):
    function = getattr(ig, name)
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty
        assert re.search(rf"(?m)^ +{parameter.name}( \(.*\))?: \S", shown), parameter.name


def test_a_misspelt_keyword_is_refused_with_the_likely_one():
    with pytest.raises(ig.ItemgraphError, match="Did you mean session_gap"):
        ig.audit("log.csv", sesion_gap="30m")


def test_the_stub_follows_the_declarations():
    tool = runpy.run_path(str(ROOT / "tools" / "write_stub.py"))
    assert tool["STUB"].read_text() == tool["stub"](), "Run tools/write_stub.py."
