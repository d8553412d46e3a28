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
from conftest import ROOT

import anhib_stan as ah

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_and_links(page, tmp_path, monkeypatch):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for name in ("examples", "stan", "Makefile", "pyproject.toml", "README.md", "anhib_stan"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "sh":
            # CI runs the make targets for real, and test_toolchain the installation.
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            dry = (
                'pip() { command pip "$@" --dry-run --no-deps; }; make() { command make -n "$@"; }'
            )
            subprocess.run(
                ["sh", "-ec", f"{dry}\n{code}"], env=os.environ | {"PATH": path}, check=True
            )
        elif language != "mermaid":
            assert language == "r"
            # These need packages from CRAN, so they are only parsed.
            if rscript := os.environ.get("RSCRIPT") or shutil.which("Rscript"):
                subprocess.run([rscript, "-e", "parse('stdin')"], input=code, text=True, check=True)


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in ah.__all__ if f"`{name}" not in text] == []


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name)
def test_notebooks_run_and_show_their_outputs(path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    nbclient.NotebookClient(notebook, timeout=900).execute()
