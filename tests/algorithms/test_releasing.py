"""Freeing the copies behind results."""

import threading
from concurrent.futures import ThreadPoolExecutor

from spark_profiler.engine.run import ReturnedCopies


def test_a_thread_can_release_its_own_results_and_spare_the_others():
    copies, freed = ReturnedCopies(), []

    def call(name):
        with copies.call() as results:
            results.append(lambda: freed.append(name))

    with ThreadPoolExecutor(1) as other:
        other.submit(call, "theirs").result()
    call("ours")
    copies.release(threading.current_thread())
    assert freed == ["ours"]
    copies.release()
    assert freed == ["ours", "theirs"]
