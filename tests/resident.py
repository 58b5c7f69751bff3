"""The memory of this process, as the kernel counts it. `tracemalloc` would miss what Rust allocates."""

import re
from pathlib import Path


def mib(field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def start_watching():
    """Returns a function that tells how far the peak has risen since. Unlike `ru_maxrss`, this peak can be reset."""
    Path("/proc/self/clear_refs").write_text("5")
    before = mib("VmHWM")
    return lambda: mib("VmHWM") - before
