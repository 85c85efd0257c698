"""Set proofs and exercises as a mathematics book does, on the site and in print."""

import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx_exercise.nodes import is_exercise_node
from sphinx_proof.nodes import proof_node


def set_proofs(app: Sphinx, document: nodes.document) -> None:
    """Take each proof out of its box, open it with "Proof." in italics, and mark its end."""
    for proof in list(document.findall(proof_node)):
        box = proof[0]
        opening = box.next_node(nodes.Text)
        lead = [nodes.emphasis(text="Proof."), nodes.Text(opening.removeprefix("Proof."))]
        opening.parent.replace(opening, lead)
        if not isinstance(box[-1], nodes.paragraph):
            box += nodes.paragraph()
        box[-1] += nodes.raw("", r"\proofends{}", format="latex")
        proof.replace_self(nodes.container("", *box.children, classes=["bookproof"]))


class UnbracketExerciseTitles(SphinxPostTransform):
    """Drop the brackets round an exercise's title, which ends in brackets of its own."""

    default_priority = 23  # after sphinx-exercise has added them

    def run(self) -> None:
        for exercise in self.document.findall(is_exercise_node):
            title = exercise[0]
            if " (" in title.children:
                title[title.children.index(" (")] = nodes.Text(" ")
                title.pop()


class TiePunctuationToFormulas(SphinxPostTransform):
    """Stop a browser from starting a line with the comma that follows a formula."""

    default_priority = 900
    formats = ("html",)

    def run(self) -> None:
        for formula in list(self.document.findall(nodes.math)):
            text = formula.next_node(descend=False, siblings=True)
            if isinstance(text, nodes.Text) and (tail := re.match(r"[.,;:?)]+|th\b", text)):
                # By place, since `replace` would find any earlier text that reads the same.
                formula.parent[formula.parent.index(formula) + 1] = nodes.Text(text[tail.end() :])
                tied = [formula.deepcopy(), nodes.Text(tail[0])]
                formula.parent.replace(formula, nodes.inline("", "", *tied, classes=["tied"]))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_post_transform(TiePunctuationToFormulas)
    app.connect("doctree-read", set_proofs)
    app.add_post_transform(UnbracketExerciseTitles)
    return {"parallel_read_safe": True}
