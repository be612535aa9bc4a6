"""The manual as text: its links lead somewhere, and some test runs each of its examples."""

import ast
import re
import textwrap

import pytest

from harness import ROOT
from pages import BLOCK

PAGES = [
    str(page.relative_to(ROOT))
    for pattern in ("README.md", "CONTRIBUTING.md", "docs/*.md", "examples/*.md")
    for page in sorted(ROOT.glob(pattern))
]


def prose(file):
    return BLOCK.sub("", file.read_text())


def anchors(file):
    headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
    return [re.sub(r"[^-\w ]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    file = ROOT / page
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose(file))
    ):
        target = file.parent / path if path else file
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_example_has_a_test():
    sources = [text for file in ROOT.glob("tests/**/test_*.py") if " example(" in (text := file.read_text())]
    taken = [
        (node.args[0].value, node.args[1].value)
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "example"
    ]
    untested = [
        (page, block["text"])
        for page in PAGES
        for block in BLOCK.finditer((ROOT / page).read_text())
        if block["language"] in ("sh", "sql", "python", "json", "yaml")
        and not block["text"].startswith(("make ", *(start for name, start in taken if name == page)))
    ]
    assert untested == []


def test_the_function_that_contributors_are_shown_is_the_real_one():
    [shown] = re.findall(r"```cpp\n(.*?) *```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    assert textwrap.indent(textwrap.dedent(shown), "  ") in (ROOT / "src/expr/modules/math.cpp").read_text()
