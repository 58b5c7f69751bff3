import functools
import itertools

import ml_dtypes
import numpy as np

RECORD = np.dtype([("id", "<u2"), ("name", "S3"), ("at", ">f8", 2)], align=True)


def same(result, wanted):
    wanted = np.asarray(wanted)
    return (result.dtype, result.shape) == (wanted.dtype, wanted.shape) and np.array_equal(result, wanted)


def check_moves(comm, _):
    rank, size, root = comm.rank, comm.size, comm.size // 2
    for dtype, shape in itertools.product(["u1", "c16", ">i4", "U3", "M8[s]", RECORD], [(), (0, 2), (5, 3)]):
        cells = np.arange(size * size * int(np.prod(shape))).reshape(size, size, *shape).astype(dtype)
        own = np.asfortranarray(cells[rank]) if rank % 2 else cells[rank]
        assert same(comm.all_to_all(own), cells[:, rank])
        assert same(comm.all_gather(own), cells)
        assert same(comm.broadcast(own if rank == root else None, root), cells[root])
        assert same(comm.scatter(own if rank in (0, root) else None, root), cells[root, rank, ...])
        gathered = comm.gather(own, root)
        assert same(gathered, cells) if rank == root else gathered is None


def check_records_are_learnt_from_the_root(comm, _):
    named = [(name, "f8") for name in np.array(["a", "b'"])]
    with_gaps = {"names": ["x", "y"], "formats": ["u1", (">i4", 2)], "offsets": [9, 0], "titles": ["Ex", None]}
    unusual = [((5, "a"), "i4")], np.dtype("u1,f8", align=True), (np.record, named)
    for dtype in map(np.dtype, [named, with_gaps, [("inner", named, 2)], *unusual]):
        whole = np.ones(3, dtype)
        learnt = comm.broadcast(whole if comm.rank == 0 else None)
        assert (learnt.dtype, learnt.dtype.type, learnt.dtype.alignment) == (dtype, dtype.type, dtype.alignment)
        assert (learnt == whole).all()


def check_every_reduction_in_rank_order(comm, _):
    rng = np.random.default_rng(0)
    ufuncs = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    bitwise = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    for dtype in map(np.dtype, [*"?bhiqBHIQefdFD", ml_dtypes.bfloat16]):
        ops = ufuncs | bitwise if dtype.kind in "biu" else {"sum": np.add} if dtype.kind == "c" else ufuncs
        for (op, ufunc), count in zip(ops.items(), itertools.cycle([1, 2049, 7])):
            shape = (comm.size, comm.size, count)
            values = rng.integers(-(2**62), 2**62, shape) if dtype.kind in "iu" else rng.normal(size=shape)
            values = (values > 0 if dtype.kind == "b" else values).astype(dtype)
            wide = values.astype("f4") if dtype.itemsize == 2 and dtype.kind in "fV" else values
            wanted = functools.reduce(ufunc, wide).astype(dtype)
            assert same(comm.all_reduce(values[comm.rank], op), wanted), (dtype, op)
            assert same(comm.reduce_scatter(values[comm.rank], op), wanted[comm.rank])
            reduced = comm.reduce(values[comm.rank], op, root=comm.size - 1)
            assert same(reduced, wanted) if comm.rank == comm.size - 1 else reduced is None


def check_folds_that_others_got_wrong(comm, _):
    if pair := comm.split(0 if comm.rank < 2 <= comm.size else None):
        assert pair.all_reduce(np.int16(16384)) == -32768
        assert pair.all_reduce(np.uint64([0, 2**64 - 1][pair.rank]), "min") == 0
    if four := comm.split(0 if comm.rank < 4 <= comm.size else None):
        orders = np.array(list(itertools.permutations([1, np.nan, 3, 4])))
        assert np.isnan(four.all_reduce(orders[:, four.rank], "min")).all()
        for count in (1, 7, 10_000):
            assert (four.all_reduce(np.full(count, [1e8, 1, -1e8, 1][four.rank], "f4")) == 1).all()
    assert np.signbit(comm.all_reduce(-0.0 if comm.rank == 0 else 0.0, "max"))


def check_out_may_be_the_input_or_in_the_other_byte_order(comm, _):
    rank, size = comm.rank, comm.size
    cells = np.arange(size * size * 90_001.0).reshape(size, size, -1)
    for call, wanted in [
        (comm.all_reduce, cells.sum(0)),
        (comm.all_to_all, cells[:, rank]),
        (comm.broadcast, cells[0]),
    ]:
        own = cells[rank].copy()
        assert call(own, out=own) is own
        assert same(own, wanted)
    own = cells[rank].copy()
    assert same(comm.all_reduce(own, out=own[::-1, ::-1]), cells.sum(0))
    own = cells[rank].copy()
    assert same(comm.reduce_scatter(own, out=own[0]), cells.sum(0)[rank])
    own = cells[rank].copy()
    assert same(comm.all_gather(own[-1], out=own), cells[:, -1])
    mixed = comm.all_reduce(np.array([1, 2], "<>"[rank % 2] + "i4"), out=np.zeros(2, "<>"[rank % 3 == 0] + "i4"))
    assert mixed.tolist() == [size, 2 * size]


def check_particles_migrate(comm, _):
    everyone = [np.random.default_rng(rank).integers(0, comm.size, (rank * 50, 3)) for rank in range(comm.size)]
    own, arriving = everyone[comm.rank], [rows[rows[:, 0] == comm.rank] for rows in everyone]
    own, counts = own[np.argsort(own[:, 0], kind="stable")], np.bincount(own[:, 0], minlength=comm.size)
    received, from_each = comm.all_to_all_v(own, counts)
    assert same(received, np.concatenate(arriving))
    assert from_each.tolist() == list(map(len, arriving))
    out = np.zeros_like(received, order="F")
    assert comm.all_to_all_v(own, counts.tolist(), out=out)[0] is out
    assert same(out, received)
