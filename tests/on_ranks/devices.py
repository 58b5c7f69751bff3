"""Distributed arrays on a device, cell by cell against the global array."""

import numpy as np
import pytest

from restride import dist


def check_device_arrays(comm, device):
    whole = np.arange(2 * 5 * 9 * 14, dtype="f8").reshape(2, 5, 9, 14)
    for contiguous in (True, False):
        pencils = dist.Pencils(comm, whole.shape[1:], contiguous=contiguous)
        u = pencils.x.scatter(whole if comm.rank == 0 else None, device=device)
        for step in ["x_to_y", "y_to_z", "z_to_y", "y_to_x", "x_to_z", "z_to_x"]:
            u = getattr(pencils, step)(u)
            assert u.device == device and u.distribution == getattr(pencils, step[-1])
            assert np.array_equal(u.local.numpy(), whole[(..., *u.distribution.box)])
    assert np.array_equal(u[1].gather(), whole[1])

    bricks = dist.Distribution(comm, whole.shape[1:], order=(2, 0, 1), halo=(1, 4, 2), periodic=(True, True, False))
    v = bricks.zeros("f8", 2, device=device.name)
    v.padded = -1.0
    u.redistribute(bricks, out=v).redistribute(bricks, out=v).fill_halo()
    padded = np.pad(np.pad(whole, [(0, 0), (1, 1), (4, 4), (0, 0)], "wrap"), [(0, 0)] * 3 + [(2, 2)])
    own = (slice(part.start, part.stop + 2 * width) for part, width in zip(bricks.box, bricks.halo, strict=True))
    assert np.array_equal(v.padded.numpy(), padded[(..., *own)])

    with pytest.raises(ValueError, match="but out is on the host"):
        v.redistribute(bricks, out=bricks.zeros("f8", 2))
    for call in v.sum, v.fold_halo, lambda: v.save("never.npy"), lambda: dist.Fft(pencils.x, "f8").forward(u):
        with pytest.raises(TypeError, match="on the host"):
            call()
    if comm.size > 1:
        with pytest.raises(ValueError, match=r"disagree.*on a device"):
            bricks.zeros(device=device if comm.rank else None).fill_halo()
    gathered = v.gather(root=comm.size - 1)
    assert np.array_equal(gathered, whole) if comm.rank == comm.size - 1 else gathered is None
