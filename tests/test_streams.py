from threading import Event

import pytest

from laso._streams import windows


def test_windows_keep_every_item_in_order():
    found = list(windows([None, *range(10)], 4))
    assert [item for window in found for item in window] == [None, *range(10)]
    assert max(map(len, found)) == 4


def test_a_slow_source_gets_its_answer_before_it_goes_on():
    answered = Event()

    def source():
        yield 1
        yield answered.wait(30)

    stream = windows(source(), 100)
    assert next(stream) == [1]
    answered.set()
    assert list(stream) == [[True]]


def test_an_error_comes_after_the_items_before_it():
    stream = windows((6 // number for number in [3, 0]), 100)
    assert next(stream) == [2]
    with pytest.raises(ZeroDivisionError):
        next(stream)
