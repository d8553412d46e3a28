"""BLAS's threads, and waits that Ctrl-C can end."""

import os
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import polars  # noqa: F401  (it replaces the handler of Ctrl-C)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from anhib_stan.backend.threads import interruptibly, one_blas_thread, wait_for


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_is_restored_after_uses_that_overlap():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_results_come_in_order_and_an_error_does_not_wait():
    with ThreadPoolExecutor(2) as threads:
        assert wait_for(threads.submit(pow, n, 2) for n in range(4)) == [0, 1, 4, 9]
        with pytest.raises(ZeroDivisionError):
            wait_for([Future(), threads.submit(divmod, 1, 0)])


def test_ctrl_c_ends_a_wait_while_the_work_goes_on():
    released, finished = threading.Event(), []
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        interruptibly(lambda: finished.append(released.wait(60)))
    assert not finished
    released.set()
