import re

import pytest

from conftest import ROOT

TOPICS = ["copies", "layouts", "folds", "ranks", "fft", "products", "devices"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in TOPICS)])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("".join(examples), {})
