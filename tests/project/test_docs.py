"""The manual's code runs, its commands parse, and its links lead somewhere."""

import ast
import re
import shlex
import textwrap

import pytest

import tinsmith as ts
from support import run_python
from support.installs import ROOT
from support.tools import require
from tinsmith import cli

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
}


EXPECTING_A_FAULT = """
try:
{code}
except ts.KernelFault as fault:
    assert str(fault).split() == {words!r}, fault
else:
    raise AssertionError("there was no fault")
"""


def python_blocks(page):
    """One that is followed by a fault must raise that very fault."""
    pattern = r"^```python\n([^`]*)```(?:\n\n```text\ntinsmith.KernelFault:([^`]*)```)?"
    return [
        EXPECTING_A_FAULT.format(code=textwrap.indent(code, "    "), words=fault.split())
        if fault
        else code
        for code, fault in re.findall(pattern, PAGES[page], re.MULTILINE)
    ]


def assert_names_exist(code):
    """All that can be checked of code that this machine can't run."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ts":
            assert node.attr in ts.__all__


@pytest.mark.devices("cpu", "cuda")
@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)])
def test_the_python_runs(device, page, tmp_path, monkeypatch):
    """A page's blocks are one script. One that names CUDA runs only there."""
    assert_names_exist("\n".join(python_blocks(page)))
    code = "\n".join(b for b in python_blocks(page) if "cuda" not in b or device.kind == "cuda")
    if not code:
        pytest.skip("its code needs CUDA")
    if "import torch" in code:
        require("torch")
    if "import mlx" in code:
        require("mlx.core")
    (tmp_path / "page.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    run_python(None, "page.py", TINSMITH_DEVICE=device)


def test_the_commands_parse():
    text = "\n".join(PAGES.values())
    commands = re.findall(
        r"(?:^|[`(])tinsmith ((?:info|selftest|check \w|bench|config -)[^`#)\n]*)", text, re.M
    )
    assert len(commands) > 10
    for command in commands:
        cli.make_parser().parse_args(shlex.split(command))


def anchors(text):
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists()
        # The API's anchors exist only once it is built, and `make docs` checks them.
        assert not anchor or target.name == "api.md" or anchor in anchors(target.read_text())
    for path in re.findall(r"`((?:csrc|examples|python|scripts|shaders|tests)/[\w./-]*)`", prose):
        assert (ROOT / path).exists()


def test_every_page_is_listed():
    assert all(f"]({page})" in PAGES["README.md"] for page in PAGES if page != "README.md")
