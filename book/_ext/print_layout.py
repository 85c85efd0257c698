"""Make the PDF agree with the site: the same numbers, working references, and appendices."""

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import texescape


def latex(text: str) -> nodes.raw:
    return nodes.raw("", text, format="latex")


def number_by_chapter(app: Sphinx) -> None:
    """In print, Jupyter Book would number theorems by section."""
    app.config.numfig_secnum_depth = 1


def name_chapter(app: Sphinx, document: nodes.document) -> None:
    """Name the chapter by its title as typeset, curly apostrophes and all.

    In print, sphinx-proof and sphinx-exercise find their chapter by this name. Without it they
    lose their numbers.
    """
    chapter = document.next_node(nodes.section)
    name = app.env.titles[app.env.docname].astext().lower()
    if chapter is not None and name not in chapter["names"]:
        chapter["names"].append(name)


def link_exercises(app: Sphinx, document: nodes.document) -> None:
    """sphinx-exercise resolves a reference only within one chapter."""
    for link in list(document.findall(addnodes.number_reference)):
        label = link.get("refuri", "").partition("#")[2]
        if label in app.env.sphinx_exercise_registry:
            link.parent.replace(link, latex(rf"\hyperref[exercise:{label}]{{{link.astext()}}}"))


def set_back_matter(app: Sphinx, document: nodes.document) -> None:
    """Letter the unnumbered pages as appendices, and drop the bibliography's emptied page."""
    unnumbered = app.env.found_docs - app.env.toc_secnumbers.keys()
    pages = document.findall(addnodes.start_of_file)
    appendices = [page for page in pages if page["docname"] in unnumbered]
    appendices[0].insert(0, latex(r"\appendix"))
    for page in appendices:
        chapter = page.next_node(nodes.section)
        if chapter.astext().strip() == "Bibliography":
            chapter.parent.remove(chapter)


def arrange(app: Sphinx, document: nodes.document, _: str) -> None:
    if app.builder.format == "latex":
        link_exercises(app, document)
        set_back_matter(app, document)


def setup(app: Sphinx) -> dict[str, bool]:
    # The text font lacks these. Code blocks print $, ^ and _ as they stand.
    signs = {"′": r"\sp{\prime}", "ᵖ": r"\sp{p}", "ₐ": r"\sb{a}", "∏": r"\prod"}
    texescape.tex_replacements += [(sign, rf"\({formula}\)") for sign, formula in signs.items()]
    app.connect("builder-inited", number_by_chapter, priority=600)
    app.connect("doctree-read", name_chapter, priority=600)
    app.connect("doctree-resolved", arrange)
    return {"parallel_read_safe": True}
