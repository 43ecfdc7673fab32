"""Makes the site from pages that also read well in the repository, and adds Doxygen's reference."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES_OUTSIDE = {"index.md": ROOT / "README.md"} | {
    name: ROOT / name for name in ("CONTRIBUTING.md", "CHANGELOG.md")
}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
DOXYFILE = """
PROJECT_NAME = Credence
INPUT = include/credence
STRIP_FROM_PATH = include
STRIP_FROM_INC_PATH = include
EXTRACT_ALL = YES
EXCLUDE_SYMBOLS = *detail*
GENERATE_LATEX = NO
HAVE_DOT = NO
QUIET = YES
HTML_OUTPUT = {}
"""


def place_in_site(path: Path) -> str:
    """A source file gets an ending that a browser shows as text."""
    for place, page in PAGES_OUTSIDE.items():
        if path == page:
            return place
    return (
        str(path.relative_to(DOCS)) if path.is_relative_to(DOCS) else f"source/{path.relative_to(ROOT)}.txt"
    )


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [*DOCS.rglob("*.md"), *PAGES_OUTSIDE.values()]
    linked = {(page.parent / link).resolve() for page in pages for link in LINK.findall(page.read_text())}
    for path in linked.union(PAGES_OUTSIDE.values()):
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, place_in_site(path), abs_src_path=str(path)))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["doxygen", "-"], input=DOXYFILE.format(folder), text=True, cwd=ROOT, check=True)
        for path in Path(folder).rglob("*.*"):
            files.append(File.generated(config, f"cpp/{path.relative_to(folder)}", content=path.read_bytes()))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    source = PAGES_OUTSIDE.get(page.file.src_uri, DOCS / page.file.src_uri)

    def in_site(link: re.Match[str]) -> str:
        return os.path.relpath(
            place_in_site((source.parent / link[0]).resolve()), Path(page.file.src_uri).parent
        )

    return LINK.sub(in_site, markdown)
