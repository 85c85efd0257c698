"""Make an nbgrader course from the problem sets: `python course/release.py FOLDER`.

FOLDER/source holds the solutions, and FOLDER/release the students' notebooks, each with its data.
Running it again renews both, and keeps submissions and marks.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

COURSE = Path(__file__).resolve().parent
DATA = COURSE.parent / "book" / "data"
DATA_CREDITS = ["README.md", "GPL-2.txt"]
CONFIG = """\
c = get_config()
c.CourseDirectory.course_id = "graphcov"
c.ExecutePreprocessor.timeout = 120
"""


def copy_with_data(notebook: Path, folder: Path) -> None:
    """In the repository a set reads the book's data. In a course it reads its own copy."""
    text = notebook.read_text(encoding="utf-8")
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name in re.findall(r"\.\./book/data/(\w+\.csv)", text) + DATA_CREDITS:
        shutil.copyfile(DATA / name, folder / "data" / name)
    (folder / notebook.name).write_text(text.replace("../book/data/", "data/"), encoding="utf-8")


def release(root: Path) -> None:
    for notebook in sorted(COURSE.glob("*.ipynb")):
        copy_with_data(notebook, root / "source" / notebook.stem)
    if not (config := root / "nbgrader_config.py").exists():
        config.write_text(CONFIG, encoding="utf-8")
    command = [sys.executable, "-m", "nbgrader", "generate_assignment", "set*", "--force"]
    subprocess.run([*command, "--log-level=WARN"], cwd=root, check=True)
    print(f"The students' notebooks are in {root / 'release'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    release(parser.parse_args().folder.expanduser())
