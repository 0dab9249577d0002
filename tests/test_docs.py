import pytest
from click.testing import CliRunner

from qini import inequality, ranking, trees, uplift
from qini.cli import main
from support import ROOT, blocks

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page, "python")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})


def test_the_readme_shows_what_the_demo_prints():
    assert CliRunner().invoke(main, ["demo"]).stdout.startswith(blocks(ROOT / "README.md", "text")[0])


def test_the_api_page_has_every_public_function():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = [name for module in (uplift, inequality, ranking) for name in module.__all__ if name.islower()]
    assert [name for name in names if f"`{name}" not in page] == []


def test_the_trees_page_has_every_public_name():
    page = (ROOT / "docs" / "trees.md").read_text(encoding="utf-8")
    assert [name for name in trees.__all__ if f"`{name}" not in page] == []
