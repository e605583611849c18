import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from nightrail.workspace.clock import AwakeClock


def test_it_follows_real_time():
    clock = AwakeClock()
    time.sleep(0.02)
    assert clock.elapsed() >= 0.02


def test_a_long_gap_between_readings_is_sleep():
    clock = AwakeClock(iter([100, 101, 103, 4000, 4000.5]).__next__)
    assert [clock.elapsed() for _ in range(4)] == [1, 3, 3, 3.5]


def test_threads_count_each_second_once():
    clock = AwakeClock(count().__next__)
    with ThreadPoolExecutor(4) as pool:
        readings = list(pool.map(lambda _: clock.elapsed(), range(2000)))
    assert sorted(readings) == list(range(1, 2001))
