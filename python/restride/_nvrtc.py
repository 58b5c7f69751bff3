"""Finds the NVRTCs that pip has installed, which are not on the library path."""

import sys
from pathlib import Path


def folders() -> list[Path]:
    return [
        *dict.fromkeys(found.parent for root in sys.path for found in Path(root).glob("nvidia/*/lib/libnvrtc.so.*"))
    ]
