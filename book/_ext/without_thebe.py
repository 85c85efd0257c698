"""Drop the scripts of Thebe, which runs cells on a remote server.

Jupyter Book adds them even when Thebe is off, and adds one twice, which is an error on each page.
"""

from typing import Any

from sphinx.application import Sphinx


def drop_scripts(app: Sphinx, page: str, _: str, context: dict[str, Any], __: Any) -> None:
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}".lower()]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", drop_scripts, priority=900)
    return {"parallel_read_safe": True}
