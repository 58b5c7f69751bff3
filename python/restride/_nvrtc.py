"""Importing this loads the NVRTC that pip installs. It is not on the library path, but once loaded is found by name."""

import ctypes
import sys
from pathlib import Path

for folder in sys.path:
    if libraries := sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*")):
        for library in [*libraries[0].parent.glob("libnvrtc-builtins.so.*"), libraries[0]]:
            ctypes.CDLL(str(library))
        break
