from concurrent.futures import ThreadPoolExecutor

import pytest

from birdsall.derive.time_limit import TimeUp, time_limit


def spin():
    with time_limit(0.05):
        while True:
            pass


def test_an_endless_loop_is_stopped_in_any_thread():
    with pytest.raises(TimeUp):
        spin()
    with ThreadPoolExecutor(1) as pool, pytest.raises(TimeUp):
        pool.submit(spin).result()


def test_limits_nest_and_leave_nothing_behind():
    for step in range(30):
        with pytest.raises(TimeUp), time_limit(1e-4 * step):
            while True:
                with time_limit(5):
                    sum(range(100_000))
    for _ in range(3_000_000):  # a stray TimeUp would land here
        pass
