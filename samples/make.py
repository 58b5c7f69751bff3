"""Writes image.npy: 24 x 32 RGB pixels, with red rising downwards and green to the right."""

from pathlib import Path

import numpy as np

rows, columns = np.mgrid[:24, :32]
image = np.stack([rows * 11, columns * 8, np.full_like(rows, 128)], axis=-1).astype(np.uint8)
np.save(Path(__file__).with_name("image.npy"), image)
