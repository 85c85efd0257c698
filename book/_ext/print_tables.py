"""Typeset a cell's data frame as a table in the PDF, which would otherwise show its plain text."""

from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util.texescape import escape


def grid(section: Tag) -> Iterator[list[str]]:
    """The rows, with a blank wherever a label from above or from the left spans a place."""
    spanned_until: dict[int, int] = {}
    for number, row in enumerate(section("tr")):
        cells: list[str] = []
        for cell in row(["th", "td"]):
            while spanned_until.get(len(cells), 0) > number:
                cells.append("")
            spanned_until[len(cells)] = number + int(cell.get("rowspan", 1))
            cells += [escape(cell.text, "xelatex"), *[""] * (int(cell.get("colspan", 1)) - 1)]
        yield cells


def tabular(table: Tag) -> str:
    head, body = list(grid(table.thead)), list(grid(table.tbody))
    columns = "".join("l" if cell.name == "th" else "r" for cell in table.tbody.tr(["th", "td"]))
    top, bottom = ("".join(" & ".join(row) + "\\\\\n" for row in rows) for rows in (head, body))
    return f"\n\\dataframe{{{columns}}}{{{top}}}{{{bottom}}}\n"


class TypesetFrames(SphinxPostTransform):
    default_priority = 3  # before MyST-NB keeps one form of each output
    formats = ("latex",)

    def run(self) -> None:
        for output in list(self.document.findall(nodes.container)):
            if output.get("mime_type") != "text/html":
                continue
            page = BeautifulSoup(output.astext(), "html.parser")
            # An output with text of its own beside the table keeps its plain form.
            if (table := page.find(class_="dataframe")) and not page.p:
                output.parent.replace_self(nodes.raw("", tabular(table), format="latex"))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_post_transform(TypesetFrames)
    return {"parallel_read_safe": True}
