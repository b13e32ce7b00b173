"""The manual's code blocks and the examples run as they are written, offline."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BAYESECO_DATA_DIR", raising=False)
    monkeypatch.delattr("pooch.retrieve")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, namespace = page.read_text("utf-8"), {}
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_above + block[1], str(page), "exec"), namespace)


def run(example, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [str(example), *arguments])
    runpy.run_path(str(example), run_name="__main__")
    assert list(Path("figures").glob("*.png"))
    return capsys.readouterr().out


@pytest.mark.filterwarnings("error::bayeseco.ConvergenceWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example, monkeypatch, capsys):
    assert run(example, monkeypatch, capsys)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::bayeseco.ConvergenceWarning")
@pytest.mark.parametrize(
    "example",
    [each for each in EXAMPLES if "--published" in each.read_text("utf-8")],
    ids=lambda each: each.name,
)
def test_example_on_the_published_data(example, monkeypatch, capsys, shared):
    monkeypatch.setenv("BAYESECO_DATA_DIR", str(shared("data")))
    assert "are simulated" not in run(example, monkeypatch, capsys, "--published")
