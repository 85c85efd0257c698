"""The built site, served on loopback to a Chromium that can reach nothing else."""

import shutil
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
CHAPTERS = sorted(ROOT.glob("book/*.ipynb"))
PAGES = [f"book/{path.stem}.html" for path in CHAPTERS + sorted(ROOT.glob("book/*.md"))]
PHONE = {"width": 360, "height": 740}
FIND_FAULTS = Path(__file__).with_name("find_faults.js").read_text(encoding="utf-8")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def origin():
    assert SITE.exists(), "run `make book` first"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium, and put it on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PHONE) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@cache
def anchors(path):
    document = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    return {element["id"] for element in document.select("[id]")}


def resolves(address):
    parts = urlsplit(address)
    path = SITE / unquote(parts.path).lstrip("/")
    return path.is_file() and (not parts.fragment or unquote(parts.fragment) in anchors(path))


def faults(page, origin, name):
    found = []

    def refuse(route):
        found.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(origin), refuse)
    page.on("response", lambda reply: reply.status < 400 or found.append(f"missing: {reply.url}"))
    page.on("pageerror", lambda error: found.append(f"script error: {error}"))
    page.goto(origin + name)
    found.extend(page.evaluate(FIND_FAULTS))
    links = set(page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)"))
    return found + [f"broken link: {to}" for to in links if origin in to and not resolves(to)]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_no_faults(page, origin, name):
    assert faults(page, origin, name) == []


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        (r'<span class="math">\(\frac{1}\)</span>', "broken TeX"),
        (r'<span class="math">\(\nosuchmacro\)</span>', "broken TeX"),
        (r'<span class="math">\(x^{2\)</span>', "not typeset"),
        (r"<p>$x^2 $</p>", "raw markup"),
        ('<img src="absent.png" alt="absent">', "broken image"),
        ('<img src="ELSEWHERE_static/file.png" alt="elsewhere">', "outside request"),
        ('<a href="absent.html">absent</a>', "broken link"),
        ('<a href="index.html#absent">absent</a>', "broken link"),
        ('<p style="color: black">ink</p>', "faint in the dark"),
        ('<div style="width: 900px">wide</div>', "too wide"),
    ],
)
def test_a_planted_fault_is_found(page, origin, html, fault):
    html = html.replace("ELSEWHERE", origin.replace("127.0.0.1", "localhost"))
    front = (SITE / "book/index.html").read_text(encoding="utf-8")
    spoilt = front.replace("</article>", html + "</article>")
    page.route("**/index.html", lambda route: route.fulfill(body=spoilt, content_type="text/html"))
    assert any(found.startswith(fault) for found in faults(page, origin, "book/index.html"))


def test_the_one_search_bar_finds_woodbury(page, origin):
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(origin + "book/index.html")
    bar = page.locator(".search-button__button:visible")
    expect(bar).to_have_count(1)
    bar.click()
    page.keyboard.type("Woodbury")
    page.keyboard.press("Enter")
    expect(page.locator("ul.search a[href*='likelihood.html']").first).to_be_visible(timeout=30_000)


@pytest.mark.parametrize(
    "selector",
    [".proof .caption-number", ".exercise .caption-number", "figure .caption-number", ".eqno"],
)
def test_numbers_carry_the_chapter(selector):
    html = (SITE / "book/likelihood.html").read_text(encoding="utf-8")
    document = BeautifulSoup(html, "html.parser")
    chapter = document.select_one("h1 .section-number").text.strip()
    numbers = [label.text.strip("()# ").split()[-1] for label in document.select(selector)]
    assert numbers
    assert numbers == [f"{chapter}{count}" for count in range(1, len(numbers) + 1)]


def test_no_problem_set_is_published():
    names = {path.stem for path in ROOT.glob("course/*.ipynb")}
    assert names
    assert [path for path in SITE.rglob("*") if path.stem in {"course", *names}] == []


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_only_the_download_says_how_to_run_a_chapter(chapter):
    note, *rest = nbformat.read(SITE / "_sources/book" / chapter.name, as_version=4).cells
    assert "pip install" in note.source
    assert rest == nbformat.read(chapter, as_version=4).cells
    html = (SITE / f"book/{chapter.stem}.html").read_text(encoding="utf-8")
    assert "To run this chapter" not in html
    assert f"{chapter.stem}.zip" in html


def test_a_downloaded_chapter_runs_with_its_data(tmp_path):
    with ZipFile(SITE / "_sources/book/information-matrix.zip") as archive:
        archive.extractall(tmp_path)
    notebook = nbformat.read(tmp_path / "information-matrix.ipynb", as_version=4)
    assert "data/marks.csv" in notebook.cells[0].source
    NotebookClient(notebook).execute(cwd=tmp_path)


def test_punctuation_tied_to_a_formula_appears_once():
    pages = [BeautifulSoup((SITE / name).read_bytes(), "html.parser") for name in PAGES]
    tied = [span for page in pages for span in page.select(".tied")]
    assert tied
    assert [span.text for span in tied if str(span.next_sibling).startswith(span.text[-1])] == []
