import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import toy

pytest.importorskip("torch")
example = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "examples/label_bias.py"))
)


def test_bioes_marks_where_each_chunk_ends():
    labels = ["B-NP", "I-NP", "I-NP", "B-NP", "O", "B-VP"]
    assert example.bioes(labels) == ["B-NP", "I-NP", "E-NP", "S-NP", "O", "S-VP"]


def test_both_losses_learn_a_toy_language_in_equal_time(tmp_path, capsys):
    file = tmp_path / "toy.txt"
    file.write_text(toy.as_text(*toy.corpus(64)), "utf-8")
    example.main([str(file), str(file), "--epochs", "12", "--seeds", "0", "--widths", "1"])
    rows = re.findall(r"mean +(.*)", capsys.readouterr().out)
    search, usual = ([float(each) for each in row.split()] for row in rows)
    assert search[0] == 12
    assert usual[1] >= search[1]
    assert min(search[2], usual[2]) > 90
