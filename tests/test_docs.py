import re

import pytest

from conftest import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/copies.md", "docs/layouts.md", "docs/folds.md", "docs/devices.md"])
def test_python_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("".join(examples), {})
