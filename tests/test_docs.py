"""Every snippet, docstring example and link in the documentation works."""

import doctest
import inspect
import operator
import re
import subprocess
import sys

import pytest

import gpumetrics
from tests import support_table
from tests.subprocesses import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])
INTERNALS = REPOSITORY / "docs/internals.md"
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (
        gpumetrics,
        gpumetrics.distributed,
        gpumetrics.embeddings,
        gpumetrics.plot,
        gpumetrics.retrieval,
    )
    for name in module.__all__
}


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.emulated] * (page.name == "testing.md"))
        for page in PAGES
        if snippets(page) and page != INTERNALS
    ],
)
def test_snippets_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for snippet in snippets(page):
        exec(compile(snippet, page.name, "exec"), names)


def test_the_worked_example_of_the_internals():
    """In a process of its own, since it declares a metric."""
    subprocess.run([sys.executable, "-c", "\n".join(snippets(INTERNALS))], check=True)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_a_docstring_describes_every_parameter_and_the_result(name):
    _, *parts = re.split(r"\n\n(\w[\w ]+)\n-+\n", inspect.getdoc(PUBLIC[name]))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    entries = re.findall(r"^(\S.*?)(?: : .*)?\n    \S", sections.get("Parameters", ""), flags=re.M)
    described = [each.lstrip("*") for entry in entries for each in entry.split(", ")]
    assert sorted(described) == sorted(inspect.signature(PUBLIC[name]).parameters)
    assert ">>>" in sections["Examples"]
    if name != "gpumetrics.use_device":  # a context manager, and like no other function
        assert sections.get("Returns") or inspect.signature(PUBLIC[name]).return_annotation is None
        for other in re.findall(r"^(?:gpumetrics\.)?([\w.]+) :", sections["See Also"], flags=re.M):
            operator.attrgetter(other)(gpumetrics)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_support_table_is_current():
    assert support_table.PAGE.read_text("utf-8") == support_table.current_page()
