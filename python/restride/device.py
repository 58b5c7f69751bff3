"""Arrays on CUDA and OpenCL devices. `restride.permute` and `restride.copyto` run where their operands live."""

from ._native import Array, Device, available, open

__all__ = ["Array", "Device", "available", "open"]
