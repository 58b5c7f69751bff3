"""Checks that every rank runs, in process or under mpirun. Each takes a communicator and a folder that all see."""

import pytest

pytest.register_assert_rewrite("on_ranks.arrays", "on_ranks.collectives", "on_ranks.refusals")

from . import arrays, collectives, refusals  # noqa: E402

CHECKS = {
    name.removeprefix("check_"): check
    for module in (collectives, arrays, refusals)
    for name, check in vars(module).items()
    if name.startswith("check_")
}
