"""The package as a user gets it: installed into a new environment outside the checkout."""

import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
TOOLCHAIN = re.compile(r"jupyter|sphinx|myst|^nb|ipykernel|pytest|playwright|scikit-learn")


def run(*command, cwd):
    environment = {**os.environ, "PYTHONPATH": "", "PYTHONUTF8": "1"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # Build from a copy, since setuptools would ship whatever an earlier build left in build/.
    folder = tmp_path_factory.mktemp("wheel")
    run("git", "checkout-index", "--all", f"--prefix={folder.as_posix()}/", cwd=ROOT)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ".", cwd=folder)
    return next(folder.glob("graphcov-*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def python(request, tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    source = wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    run(python, "-m", "pip", "install", "--no-compile", source, cwd=folder)
    return python


def test_the_wheel_holds_the_code_and_two_data_sets(wheel):
    with ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    modules = set(run("git", "ls-files", "graphcov/*.py", cwd=ROOT).split())
    data = ["README.md", "frets.csv", "sachs.csv", "sachs_pathway.csv"]
    assert names == modules | {"graphcov/py.typed"} | {f"graphcov/data/{name}" for name in data}


def test_the_readme_example_prints_what_the_readme_shows(python, tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", readme, re.DOTALL)
    assert example, "the README needs a python block, and then a text block with its output"
    code, shown = example.groups()
    printed = run(python, "-c", code, cwd=tmp_path)
    assert list(map(str.rstrip, printed.splitlines())) == list(map(str.rstrip, shown.splitlines()))


def test_every_public_name_loads_from_the_installed_copy(python, tmp_path):
    code = "import graphcov as g; [getattr(g, name) for name in dir(g)]; print(g.__file__)"
    location = Path(run(python, "-c", code, cwd=tmp_path).strip())
    assert location.resolve().is_relative_to(python.parents[1].resolve())


def test_none_of_the_toolchain_comes_with_it(python, tmp_path):
    packages = json.loads(run(python, "-m", "pip", "list", "--format=json", cwd=tmp_path))
    names = [package["name"].lower() for package in packages]
    assert "graphcov" in names
    assert [name for name in names if TOOLCHAIN.search(name)] == []
