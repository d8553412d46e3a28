"""The time and peak memory of calls, in a process of their own."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil
from joblib.externals.loky import ProcessPoolExecutor

import anhib_stan as ah

from .measure import timed

# Prepares the inputs, and returns the call to be timed.
Case = Callable[[], Callable[[], Any]]


class Cost(NamedTuple):
    found: Any
    seconds: float
    # Of the process and all that it starts.
    megabytes: int


def in_new_process(*cases: Case) -> list[Cost]:
    """The cases, one after another."""
    with ProcessPoolExecutor(1) as process:
        return [process.submit(_measure, case).result() for case in cases]


def _measure(case: Case) -> Cost:
    logging.getLogger("anhib_stan").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", ah.ConvergenceWarning)
    call, me, done, sizes = case(), psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.05):
            with contextlib.suppress(psutil.Error):
                # A child that has only just been forked shows its parent's memory.
                others = [p for p in me.children(recursive=True) if p.cmdline() != me.cmdline()]
                sizes.append(sum(p.memory_info().rss for p in [me, *others]))

    threading.Thread(target=watch, daemon=True).start()
    found, seconds = timed(call)
    done.set()
    return Cost(found, seconds, max(*sizes, me.memory_info().rss) >> 20)
