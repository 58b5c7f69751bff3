"""The library's modules import only from the floors below theirs, as the architecture page lists them."""

import re

from conftest import ROOT

SOURCE = ROOT / "crates/restride/src"


def test_imports_run_only_downward():
    rows = re.findall(r"^\| (\d) \| (.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    floors = {name: int(floor) for floor, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert set(floors) == {path.stem for path in SOURCE.iterdir()} - {"lib"}
    # Names that the crate's root passes on count as their module's.
    exports = re.findall(r"^pub use (\w+)::(.*?);", (SOURCE / "lib.rs").read_text(), re.MULTILINE | re.DOTALL)
    homes = {name: module for module, names in exports for name in re.findall(r"\w+", names)} | {m: m for m in floors}

    upward = []
    for path in set(SOURCE.rglob("*.rs")) - {SOURCE / "lib.rs"}:
        parts = path.relative_to(SOURCE).with_suffix("").parts
        code, depth = re.sub(r"//.*", "", path.read_text()), len(parts) - (parts[-1] == "mod")
        # From the top of a module, `super` is the crate's root too. That of an inner `mod tests` is indented.
        root = rf"(?:\bcrate::|^use (?:super::){{{depth}}})"
        for first, group in re.findall(root + r"(?:(\w+)|\{(.*?)\};)", code, re.MULTILINE | re.DOTALL):
            for name in [first] if first else re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{.*?\}", "", group)):
                if homes[name] != parts[0] and floors[homes[name]] >= floors[parts[0]]:
                    upward.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert not upward
