import re
import runpy
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from decoding import tiny

pytest.importorskip("peft")
pytest.importorskip("sacrebleu")
example = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "examples/lora_word_order.py"))
)


def test_a_bag_allows_each_word_as_often_as_it_occurs_and_then_the_end():
    bag = example.Bag((5, 6, 5, 0))
    assert [bag.allowed(each) for each in [(5,), (5, 5), (6, 5, 5)]] == [[5, 6], [6], [0]]


def test_it_trains_by_both_losses_and_tests_on_new_sentences_only(tmp_path, capsys):
    tiny.model("gpt2").save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    lines = [" ".join(words) for words in product("abc", repeat=6)]
    train, test = tmp_path / "train.txt", tmp_path / "test.txt"
    train.write_text("\n".join(lines[:100]))
    test.write_text("\n".join(lines[97:103]))
    options = ["--model", str(tmp_path), "--seconds", "0.1", "--sentences", "3", "--widths", "2"]
    with pytest.raises(SystemExit):
        example.main([str(train), str(test), *options])
    printed = capsys.readouterr()
    assert re.findall(r"(\w+), seed 0 +[1-9]", printed.out) == ["search_loss", "cross_entropy"]
    assert "too few new sentences of 6 to 8 words for seed 1" in printed.err
