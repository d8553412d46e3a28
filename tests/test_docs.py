"""Every code block of the docs, and every notebook, is run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from conftest import DATA, ROOT, exhaustive, public

import anhib_stan as ah

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their blocks are left to `make test-all`.
SLOW_PAGES = ("priors.md", "reading.md", "regression.md", "study.md")
# CI runs the make targets for real, and test_toolchain the installation.
DRY_RUNS = 'pip() { command pip "$@" --dry-run --no-deps; }; make() { command make -n "$@"; }'


@pytest.fixture
def own_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    assert {language for language, _ in found} <= {
        "python",
        "sh",
        "r",
        "stan",
        "text",
        "math",
        "mermaid",
    }
    return [(language, code) for language, code in found if language in languages]


def pages_with(*languages):
    return [page for page in PAGES if blocks(page, *languages)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{path}#{anchor}"


@pytest.mark.parametrize(
    "page",
    [exhaustive(page) if page.name in SLOW_PAGES else page for page in pages_with("python", "sh")],
    ids=lambda page: page.name,
)
def test_python_and_shell_blocks_run(page, tmp_path, monkeypatch, own_python):
    for name in ("examples", "stan", "Makefile", "pyproject.toml", "README.md", "anhib_stan"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        else:
            subprocess.run(["sh", "-ec", f"{DRY_RUNS}\n{code}"], check=True)


@pytest.mark.parametrize("page", pages_with("r"), ids=lambda page: page.name)
def test_r_blocks_parse(page):
    """test_without_python runs R."""
    if not (rscript := os.environ.get("RSCRIPT") or shutil.which("Rscript")):
        pytest.skip("R was not found; set RSCRIPT to an Rscript")
    for _, code in blocks(page, "r"):
        subprocess.run([rscript, "-e", "parse('stdin')"], input=code, text=True, check=True)


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ah.__all__ if f"`{name}" not in text] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name)
def test_notebooks_run_and_draw_the_images_that_they_show(path, own_python, monkeypatch):
    def images():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    monkeypatch.setenv("ANHIB_STAN_DATA", str(DATA))
    for name in re.findall(r'folder / "(.*?)"', "".join(cell.source for cell in notebook.cells)):
        public(name)
    saved = images()
    nbclient.NotebookClient(notebook, timeout=900).execute()
    assert images() == saved > 0
