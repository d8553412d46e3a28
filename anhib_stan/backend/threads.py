"""Work in threads that Ctrl-C can stop, and that leaves BLAS as it was."""

import concurrent.futures
import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Finding the BLAS libraries takes milliseconds.
_blas = functools.cache(ThreadpoolController)
_blas_lock, _blas_limit, _blas_users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first to enter sets it and the last lifts it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def wait_for(futures: Iterable[Future[T]]) -> list[T]:
    """Their results in order, or the first error at once. The caller must stop what still runs."""
    futures = list(futures)
    pending = set(futures)
    while pending:
        # Once polars has set its handler for Ctrl-C, a wait without a timeout ignores the signal.
        done, pending = concurrent.futures.wait(pending, 0.2, concurrent.futures.FIRST_EXCEPTION)
        for future in done:
            future.result()
    return [future.result() for future in futures]


def interruptibly(call: Callable[[], T]) -> T:
    """The result of a call that itself waits without a timeout."""
    thread = ThreadPoolExecutor(1)
    future = thread.submit(call)
    thread.shutdown(wait=False)
    return wait_for([future])[0]
