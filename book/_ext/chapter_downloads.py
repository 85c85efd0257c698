"""Make a chapter downloaded from the site ready to run.

The downloadable notebook opens with a note on what it needs. Beside it is an archive that holds
the same notebook with the data that it reads.
"""

import re
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import nbformat
from sphinx.application import Sphinx

NOTE = """\
> **To run this chapter** you need Python 3.11 or later, the `graphcov` package and MyST-NB.
> In a copy of the book's repository, install them into your notebook's environment with
>
> ```
> python -m pip install ".[sklearn]" myst-nb
> ```
>
> The text is MyST Markdown, so theorems and references read best on the book's site.
"""
DATA_NOTE = """\
>
> The chapter reads {files}. Keep the folder `data` beside this notebook. It is in the `.zip` in the
> download menu of the chapter's web page, and in the repository's folder `book`.
"""
DATA_CREDITS = ["data/README.md", "data/GPL-2.txt"]


def data_files(notebook: nbformat.NotebookNode) -> list[str]:
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return sorted(set(re.findall(r"data/\w+\.csv", code)))


def write_download(source: Path, target: Path) -> None:
    notebook = nbformat.read(source, as_version=4)
    files = data_files(notebook)
    note = NOTE
    if files:
        note += DATA_NOTE.format(files=", ".join(f"`{name}`" for name in files))
        files += DATA_CREDITS
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(note, id="how-to-run"))
    nbformat.write(notebook, target)
    with ZipFile(target.with_suffix(".zip"), "w", ZIP_DEFLATED) as archive:
        archive.write(target, target.name)
        for name in files:
            archive.write(source.parent / name, name)


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        for target in Path(app.outdir, "_sources").rglob("*.ipynb"):
            source = Path(app.srcdir, target.relative_to(Path(app.outdir, "_sources")))
            if source.exists():
                write_download(source, target)


def add_archive_button(app: Sphinx, page: str, _: str, context: dict[str, Any], __: Any) -> None:
    if context.get("page_source_suffix") != ".ipynb":
        return
    button = {
        "type": "link",
        "url": context["pathto"](f"_sources/{page}.zip", 1),
        "text": ".zip",
        "icon": "fas fa-file-zipper",
        "tooltip": "Download the notebook with its data",
        "label": "download-archive-button",
    }
    for menu in context["header_buttons"]:
        if menu.get("label") == "download-buttons":
            menu["buttons"].insert(1, button)


def setup(app: Sphinx) -> dict[str, bool]:
    # The theme makes its menus at priority 501.
    app.connect("html-page-context", add_archive_button, priority=600)
    app.connect("build-finished", write_downloads)
    return {"parallel_read_safe": True}
