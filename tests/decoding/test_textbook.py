import math
import subprocess
import sys

import pytest

import laso
from laso.decoding.textbook import END, A, B, C, textbook_model


def decode(strategy, **options):
    return laso.decode(textbook_model, strategy, eos=END, **{"max_new_tokens": 4} | options)


@pytest.mark.parametrize(
    ("strategy", "tokens", "probability", "proven"),
    [
        (laso.Greedy(), (A, B, C, END), 0.048, False),
        (laso.Beam(2), (A, C, B, END), 0.054, False),
        (laso.Exhaustive(), (A, C, B, END), 0.054, True),
        (laso.AStar(), (A, C, B, END), 0.054, True),
        (laso.DepthFirst(), (A, B, C, END), 0.048, False),
        (laso.BreadthFirst(), (END,), 0.1, False),
    ],
)
def test_each_strategy(strategy, tokens, probability, proven):
    result = decode(strategy)
    assert (result.best.tokens, result.best.finished, result.optimal) == (tokens, True, proven)
    assert result.best.log_prob == pytest.approx(math.log(probability))
    assert result.best.score == pytest.approx(math.log(probability) / len(tokens) ** 0.75)


def test_a_short_output_wins_without_normalisation():
    best = decode(laso.Exhaustive(), alpha=0).best
    assert best.tokens in [(END,), (A, END)]
    assert math.exp(best.score) == pytest.approx(0.1)


def test_the_end_token_can_be_left_out_of_the_length():
    assert decode(laso.Greedy(), count_eos=False).best.score == pytest.approx(
        math.log(0.048) / 3**0.75
    )
    assert decode(laso.BreadthFirst(), count_eos=False).best.score == pytest.approx(math.log(0.1))


def test_width_two_for_three_steps_ranks_six_prefixes():
    result = decode(laso.Beam(2), max_new_tokens=3, rank_prefixes=True, n_best=100)
    assert {output.tokens for output in result.hypotheses} == {
        (A,), (B,), (A, B), (A, C), (A, B, C), (A, C, B)
    }  # fmt: skip
    assert result.best.tokens == (A,)
    assert not any(output.finished for output in result.hypotheses)


def test_an_enqueue_function_sees_tokens():
    def ends_in_c_if_it_can(queue, successors):
        return [node for node in successors if node.action == C and node.state[-1] == C]

    assert decode(ends_in_c_if_it_can).best.tokens == (C, C, C, C)


def test_the_demo_is_decoded_without_pytorch():
    program = (
        "import sys; sys.modules['torch'] = None;"
        "from laso.decoding.textbook import textbook_example;"
        "print(textbook_example())"
    )
    text = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    rows = [" ".join(line.split()) for line in text.stdout.splitlines()]
    assert "greedy 0.75 A B C end 0.048 -1.074" in rows
    assert "exhaustive 0.75 A C B end 0.054 -1.032 proven best" in rows
