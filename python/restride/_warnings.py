"""Warnings that point to the user's own line."""

import sys
import warnings
from types import FrameType


def warn(message: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "restride":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
