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
