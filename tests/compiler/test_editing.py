"""What runs is the problem's code as it is now, in a notebook or in a new process."""

import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

import laso

SOURCE = """
import collections

import laso
import numpy as np
import prices

Cart = collections.namedtuple("Cart", "bought")

@laso.compiled
class Shop:
    def start(self):
        return Cart(np.zeros(1))

    def successors(self, cart):
        yield "buy", Cart(cart.bought + 1), prices.price(cart.bought[0])

    def is_goal(self, cart):
        return cart.bought[0] == 2

print(laso.search(Shop(), laso.Greedy()).best.score)
"""


def test_a_new_process_reuses_code_until_a_called_module_is_edited(tmp_path):
    def run(price):
        (tmp_path / "prices.py").write_text(f"def price(bought):\n    return {price}\n")
        # Run so, it has no module that Numba's cache could import again.
        command = [sys.executable, "-Bc", "exec(open('shop.py').read(), {'__name__': 'cell'})"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return float(done.stdout), "Compiling" in done.stderr

    (tmp_path / "shop.py").write_text(SOURCE)
    assert run("bought + 2")[0] == 5
    assert run("bought + 2") == (5, False)
    assert run("bought * 2")[0] == 2


def test_a_running_process_sees_new_constants_functions_and_methods():
    names = {"laso": laso}

    def score_after(cell):
        exec(cell, names)
        return laso.search(names["shop"], laso.Greedy()).best.score

    shop = SOURCE.replace("import prices", "").replace("prices.", "").partition("print")[0]
    assert score_after(f"{shop}TAX = 2\nprice = lambda bought: bought + TAX\nshop = Shop()") == 5
    assert score_after("TAX = 3") == 7
    assert score_after("price = lambda bought: bought * TAX") == 3
    assert score_after("Shop.is_goal = lambda self, cart: cart.bought[0] == 3") == 9


@pytest.mark.filterwarnings("ignore:.*Cannot cache")
def test_edits_that_leave_no_mark_on_the_methods():
    names = {"laso": laso, "np": np, "prices": ModuleType("prices")}

    def score_after(cell):
        exec(cell, names)
        return laso.search(names["Shop"](), laso.Greedy()).best.score

    with pytest.raises(laso.CompileError, match="no attribute 'price'"):
        score_after(SOURCE.replace("import prices", ""))
    assert score_after("prices.price = lambda bought, each=1: each") == 2
    assert score_after("prices.price.__defaults__ = (4,)") == 8
    assert score_after("LARGE = np.ones(200_000); prices.price = lambda bought: LARGE[0]") == 2
    assert score_after("old = LARGE; old[0] = 5; LARGE = np.ones(200_000)") == 2
