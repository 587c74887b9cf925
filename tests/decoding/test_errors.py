import math

import numpy as np
import pytest

import laso
from decoding.toys import Batched, Random

FINE = [-3.0, -1.0, -2.0]
STRATEGIES = [laso.Greedy(), laso.Exhaustive(), laso.DepthFirst()]


def fails_at_third_step(answer):
    return lambda prefix: answer if len(prefix) == 2 else FINE


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([math.nan, -1, -2], "step 3: the model gave NaN"),
        ([-1, math.inf, -2], "step 3: the model gave inf"),
        ([0.2, 0.3, 0.5], "step 3: .*apply log"),
        ([-1, -2], r"step 3: the model gave shape \[2\], not \[3\]"),
        ([FINE], r"step 3: the model gave shape \[1, 3\]"),
        (None, r"step 3: the model gave shape \[\]"),
        ({0: -1.0}, "step 3: the model gave a dict"),
    ],
)
def test_a_bad_answer_names_its_step(strategy, answer, message):
    with pytest.raises((TypeError, ValueError), match=message):
        laso.decode(fails_at_third_step(answer), strategy, eos=0, max_new_tokens=4)


@pytest.mark.parametrize("place", [0, 2_500, 4_999])
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_nan_is_found_anywhere_in_a_large_vocabulary(library, place):
    def model(prefix):
        scores = -np.arange(5_000.0)
        scores[place] = math.nan if prefix else scores[place]
        return scores

    convert = pytest.importorskip(library).asarray
    with pytest.raises(ValueError, match="step 2: the model gave NaN"):
        laso.decode_batch(
            Batched(lambda rows: convert(np.array(rows))), [model], laso.Greedy(), eos=9
        )


def test_a_batched_model_that_forgets_to_select():
    class Forgetful(Batched):
        def step(self, state, tokens):
            return np.array([FINE]), state

    with pytest.raises(ValueError, match=r"step 2: the model gave shape \[1, 3\], not \[2, 3\]"):
        laso.decode_batch(Forgetful(), [lambda _: FINE], laso.Beam(2), eos=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eos": 3}, "3 cannot be an end token"),
        ({"eos": -1}, "eos must be at least 0"),
        ({"eos": "</s>"}, "eos must be token ids"),
        ({"alpha": -1}, "alpha must be from 0"),
        ({"alpha": math.nan}, "alpha must be from 0"),
        ({"max_new_tokens": 0}, "max_new_tokens must be at least 1"),
        ({"n_best": 1.5}, "n_best must be a whole number"),
        ({"stop_strings": "."}, "only a TextDecoder reads text"),
        ({"num_beams": 2}, "num_beams is not an option"),
        ({"constraints": ["cat"]}, "constraints must be such as"),
        ({"constraints": laso.MinLength}, "constraints must be such as"),
        ({"constraints": laso.Ban("cat")}, "only a TextDecoder reads text"),
        ({"constraints": laso.Require([7])}, "names token 7, but the model has 3"),
        ({"constraints": laso.Allow(lambda _: [-1])}, "allowed tokens must be at least 0"),
        ({"constraints": laso.Allow(lambda _: np.ones(3, bool))}, "must be a whole number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        laso.decode(Random(3, 0), laso.Beam(2), **{"eos": 0} | options)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: laso.DiverseBeam(5, groups=2), "does not split"),
        (lambda: laso.decode(Random(3, 0), laso.Beam(10**9), eos=0), "at most 1,000,000"),
        (
            lambda: laso.decode(lambda _: [1e308], laso.Greedy(), eos=0, raw_scores=True),
            "too large",
        ),
        (lambda: laso.Ensemble([Batched()], [1, 2]), "1 models, but 2 weights"),
        (lambda: laso.Ensemble([Batched()], [math.nan]), "finite"),
        (lambda: laso.Ensemble([]), "needs a model"),
        (lambda: laso.Ban(""), "empty"),
        (lambda: laso.Require([]), "empty"),
        (lambda: laso.OneOf(["yes", "no"]), r"OneOf\(\*phrases\)"),
        (lambda: laso.decode(Batched(), laso.Greedy(), eos=0), "decode_batch"),
        (lambda: laso.decode_batch(Random(3, 0), [1], laso.Greedy(), eos=0), "lacks start"),
        (lambda: laso.decode_batch(Batched(), "text", laso.Greedy(), eos=0), "must be a list"),
        (lambda: laso.decode_batch(Batched(), {"x": [1]}, laso.Greedy(), eos=0), "must be a list"),
    ],
)
def test_other_mistakes(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
