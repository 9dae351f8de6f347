"""The manual's snippets and the examples run."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
matplotlib.use("agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for snippet in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(snippet, page.name, "exec"), names)
    for target in re.findall(r"\]\(([\w./-]+\.md)", text):
        assert (page.parent / target).exists()


def test_the_demo_finds_the_year(capsys):
    fit = runpy.run_path(str(ROOT / "examples" / "co2.py"))["fit"]
    assert "cycle of 52.15" in capsys.readouterr().out
    assert fit.cost < 796.68


@pytest.mark.parametrize("name", ["convergence", "morph"])
def test_examples_draw(name, tmp_path, monkeypatch):
    picture = tmp_path / "picture.png"
    monkeypatch.setattr(sys, "argv", [name, str(picture)])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    plt.close("all")
    assert picture.stat().st_size > 10_000
