from concurrent.futures import ThreadPoolExecutor

import pytest

import restride as rs
from arrays import assert_same, random_array
from conftest import python


@pytest.fixture(autouse=True)
def restore_the_count():
    count = rs.get_num_threads()
    yield
    rs.set_num_threads(count)


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, "1"),
        ({"OMP_NUM_THREADS": "5,2"}, "5"),
        ({"OMP_NUM_THREADS": "5", "RESTRIDE_NUM_THREADS": " 3 "}, "3"),
        ({"OMP_NUM_THREADS": "5", "RESTRIDE_NUM_THREADS": ""}, "5"),
    ],
)
def test_the_default_count(variables, count):
    source = """
        import os, restride
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(restride.get_num_threads())
    """
    assert python(source, **variables) == count


@pytest.mark.parametrize("count", [0, -1, 5000])
def test_a_bad_count_is_refused(count):
    rs.set_num_threads(3)
    with pytest.raises(ValueError, match=str(count)):
        rs.set_num_threads(count)
    assert rs.get_num_threads() == 3


def test_many_callers_while_the_count_changes():
    a = random_array((130, 170, 110), "f4")

    def work(index):
        rs.set_num_threads(1 + index % 5)
        axes = [(2, 0, 1), (1, 0, 2), (2, 1, 0)][index % 3]
        assert_same(rs.permute(a, axes), a.transpose(axes))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(40)))


def test_a_child_forked_in_the_middle_of_a_copy_gets_its_own_threads():
    source = """
        import os, signal, threading
        import numpy as np, restride

        a = np.arange(1500 * 1501).reshape(1500, 1501)
        done = threading.Event()

        def keep_copying():
            while not done.is_set():
                restride.permute(a)

        restride.permute(a)
        threading.Thread(target=keep_copying).start()
        codes = set()
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                right = np.array_equal(restride.permute(a), a.T)
                os._exit(len(os.listdir("/proc/self/task")) if right else 99)
            codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
        print(codes)
    """
    assert python(source, RESTRIDE_NUM_THREADS="3") == "{3}"


def test_a_process_that_pins_itself_counts_its_cores_again():
    source = """
        import os, restride
        before = restride.get_num_threads()
        if os.fork() == 0:
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            os._exit(restride.get_num_threads())
        in_child = os.waitstatus_to_exitcode(os.wait()[1])
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(before > 1, in_child, restride.get_num_threads())
    """
    assert python(source) == "True 1 1"


@pytest.mark.parametrize("imports", ["threadpoolctl, restride", "restride, threadpoolctl"])
def test_threadpoolctl_limits_the_threads_and_then_leaves_the_default_as_it_was(imports):
    source = f"""
        import os, numpy as np, {imports}
        a, cores, before = np.ones((500, 500)), restride.get_num_threads(), os.listdir("/proc/self/task")
        for options in {{}}, {{"user_api": "blas"}}:
            with threadpoolctl.threadpool_limits(1, **options):
                restride.matmul(a, a)
                print(restride.get_num_threads(), os.listdir("/proc/self/task") == before)
        with threadpoolctl.threadpool_limits(1):
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [min(allowed)])
        assert restride.get_num_threads() == 1
        os.sched_setaffinity(0, allowed)
        shared = restride.dist.run(cores, lambda _: restride.get_num_threads())
        print(restride.get_num_threads() == cores > 1, max(shared))
    """
    assert python(source).split() == ["1", "True", "1", "True", "True", "1"]
