"""In-process ranks, each a Python thread."""

import contextlib
import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from .._native import Team
from ._comm import Comm

R = TypeVar("R")

# How long interrupted ranks get to unwind. One that sleeps, or is in a long call, ends later by itself.
UNWINDING_SECONDS = 2.0


def run(n: int, fn: Callable[[Comm], R]) -> list[R]:
    """Call `fn(comm)` on `n` ranks, each a thread of this process, and return their results in rank order.

    If a rank raises, or returns while another needs it, the collective calls of the others raise RuntimeError, and
    `run` raises the first cause. Ctrl-C stops every rank.

    >>> dist.run(3, lambda comm: comm.rank**2)
    [0, 1, 4]
    """
    return run_team(n, fn, packs=False)


def run_team(n: int, fn: Callable[[Comm], R], *, packs: bool) -> list[R]:
    """If it `packs`, ranks pass messages as they do under MPI, instead of copying directly."""
    team = Team(n, packs)
    results: dict[int, R] = {}
    first_cause: list[BaseException] = []
    # An interrupted `join` takes a thread for finished, in Python before 3.13.
    finished = [threading.Event() for _ in range(n)]

    def be_rank(rank: int) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            try:
                results[rank] = fn(Comm(team.enter(rank)))
            except BaseException as cause:
                if team.poison(f"rank {rank} raised {describe(cause)}"):
                    first_cause.append(cause)
            finally:
                team.leave(rank)
                finished[rank].set()

    threads = [threading.Thread(target=be_rank, args=(rank,), name=f"rank {rank}", daemon=True) for rank in range(n)]
    try:
        for thread in threads:
            thread.start()
        for event in finished:
            event.wait()
    except BaseException as cause:
        team.poison(f"dist.run was stopped by {describe(cause)}")
        interrupt([(thread, event) for thread, event in zip(threads, finished, strict=True) if thread.is_alive()])
        raise
    for thread in threads:
        thread.join()
    if first_cause:
        raise first_cause.pop()
    team.check()
    return [results[rank] for rank in range(n)]


def describe(cause: BaseException) -> str:
    try:
        return ascii(cause)
    except Exception:
        return type(cause).__name__


def interrupt(ranks: list[tuple[threading.Thread, threading.Event]]) -> None:
    """Only the main thread gets signals, and a rank that makes no collective call would not see the poison."""
    for thread, event in ranks:
        if thread.ident is not None and not event.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
            )
    deadline = time.monotonic() + UNWINDING_SECONDS
    for thread, _ in ranks:
        thread.join(max(deadline - time.monotonic(), 0))
