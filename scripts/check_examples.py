"""Fails unless every public function and type of the crate is used by an example on its own page, or on its module's.

It reads what `cargo doc` wrote. `cargo test` runs the examples.
"""

import html
import re
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "target/doc/restride"


def own_part(page: Path) -> str:
    """What comes before the implementations of traits, which other crates document."""
    return re.split(
        r'<h2 id="(?:trait-|synthetic-|blanket-)?(?:implementations(?<=-implementations)|implementors)"',
        page.read_text(),
    )[0]


def words_in_examples(text: str) -> set[str]:
    examples = re.findall(r'<pre class="rust rust-example-rendered">(.*?)</pre>', text, re.DOTALL)
    return set(re.findall(r"\w+", html.unescape(re.sub(r"<[^>]*>", "", " ".join(examples)))))


def lacking_examples(page: Path) -> list[str]:
    text, name = own_part(page), page.stem.partition(".")[2]
    shown = words_in_examples(text) | words_in_examples(own_part(page.with_name("index.html")))
    methods = set(re.findall(r'<section id="method\.(\w+?)(?:-\d+)?" class="method">', text))
    # An example on a type's own page need not name it: a function may have made the value.
    is_shown = name in shown or (not page.name.startswith("fn.") and bool(words_in_examples(text)))
    return [name] * (not is_shown) + [f"{name}::{method}" for method in sorted(methods - shown)]


if __name__ == "__main__":
    pages = re.findall(r'<li><a href="([\w/]+\.\w+\.html)">', (DOCS / "all.html").read_text())
    lacking = [item for page in pages for item in lacking_examples(DOCS / page)]
    if lacking or not pages:
        sys.exit(f"of {len(pages)} pages, these items have no example: {', '.join(lacking)}")
