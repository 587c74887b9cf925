"""Each shortcut in tagging gives what the long way round gives."""

from copy import copy
from functools import cache

import numpy as np
import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st

import laso
from laso import _modelfile
from laso._features import source
from laso._features.strings import plain_codes
from laso.corpus.formats import conll
from laso.corpus.formats.column_blocks import ColumnBlock
from laso.tagging.prediction import Predictor


@cache
def trained(task, **options):
    if "word_lists" in options:
        options["word_lists"] = [options["word_lists"]]
    return laso.Tagger(task, epochs=2, **options).fit(*toy.for_task(task, 60, noise=0.3))


@pytest.mark.parametrize(
    ("task", "options"),
    [("chunk", {}), ("ner", {"word_lists": ("red dog",)}), ("pos", {}), ("joint", {})],
)
def test_common_tokens_score_as_they_would_without_their_sums(task, options):
    fast = laso.Tagger.from_bytes(trained(task, **options).to_bytes())._model.predictor
    assert all(sums.any() for sums in fast.vocabulary.sums)
    sentences, _ = toy.for_task(task, 30, seed=1)
    for number, sentence in enumerate(sentences):  # a new word, in each place in turn
        place = number % len(sentence)
        sentence[place] = "Boats" if task in ("pos", "joint") else ("Boats", "N")
    text, plan = fast.spec.read(sentences), fast.spec.plan_n_best(2)
    found, expected = fast.search(text, plan), Predictor(fast.spec, fast.table).search(text, plan)
    np.testing.assert_allclose(found.scores, expected.scores, atol=0.01)
    assert np.array_equal(found.moves[0], expected.moves[0])


@pytest.mark.parametrize("task", ["chunk", "joint"])
def test_the_sieve_stops_only_features_that_have_no_weights(task):
    sieved = trained(task)._model.predictor
    table = copy(sieved.table)
    assert 0 < np.unpackbits(table.sieve).mean() < 1 / 8
    table.sieve = np.full_like(table.sieve, 0xFF)
    text = sieved.spec.read(toy.for_task(task, 30, seed=1, noise=0.3)[0])
    found, expected = (
        each.search(text, sieved.spec.plan_n_best(3))
        for each in (sieved, Predictor(sieved.spec, table, sieved.vocabulary))
    )
    assert np.array_equal(found.scores, expected.scores)
    assert np.array_equal(found.moves, expected.moves)


@pytest.mark.parametrize("common", [["dog"], ["dog", "N"] * 3, ["", ""], ["\ud800", "N", "x"]])
def test_odd_common_tokens_in_a_file_change_no_answer(common):
    tagger, (sentences, _) = laso.Tagger.from_bytes(trained("chunk").to_bytes()), toy.corpus(9, 1)
    header, arrays = tagger._contents()
    header["blueprint"]["common"] = common
    del arrays["common"]
    reopened = laso.Tagger.from_bytes(_modelfile.encode("tagger", 2, header, arrays))
    assert reopened.predict(sentences) == tagger.predict(sentences)


class Word(str):
    pass


fields = st.one_of(
    st.text("ab", max_size=40),
    st.text("e\u0301猫\ud800\0😀", max_size=2),
    st.sampled_from([Word("a"), np.str_("b"), b"a", None, 1]),
)
rows = st.lists(fields, max_size=3)


@settings(max_examples=400)
@given(
    st.sampled_from([fields, rows, rows.map(tuple), fields | rows]).flatmap(
        lambda tokens: st.lists(st.lists(tokens, max_size=3), max_size=2)
    ),
    st.integers(1, 2),
)
def test_tokens_are_copied_as_python_would_join_them(sentences, columns):
    def outcome(read):
        try:
            text = read()
        except laso.InputError as error:
            return str(error)
        return text.codes.tolist() if text.lengths.any() else [], text.lengths.tolist()

    slow = outcome(lambda: source.pack(source.fields_of(sentences, columns), sentences, columns))
    assert outcome(lambda: source.packed(sentences, columns, 0, str)) == slow


def test_usual_tokens_are_copied_in_compiled_code():
    codes, lengths, _ = plain_codes([[("a" * 500, "b", "unread")], []], 2)
    assert (source.text_of(codes), lengths.tolist()) == ("a" * 500 + "\0b\0", [1, 0])


def test_sentences_that_keep_their_text_are_copied_in_compiled_code(tmp_path):
    (path := tmp_path / "a.conllu").write_text("# text = Go\n1\tGo\t_\tVERB" + "\t_" * 6 + "\n\n")
    sentences = laso.read(path, task="pos").sentences
    assert sentences.texts()[0] is not None
    assert source.text_of(plain_codes([sentences[0]], 1)[0]) == "Go\0"


def test_a_list_that_iterates_in_its_own_way_is_read_so():
    class Titled(list):
        def __iter__(self):
            return map(str.title, super().__iter__())

    assert source.text_of(source.packed([Titled(["anna"])], 1, 0, str).codes) == "Anna\0"


@pytest.mark.parametrize("task", ["chunk", "pos", "joint"])
def test_a_sentence_alone_is_tagged_as_it_is_in_a_batch(task):
    tagger, (sentences, _) = trained(task), toy.for_task(task, 20, seed=1, noise=0.3)
    words = ["\uff44og", "\uff54he", "x" * 5000, "dog"]  # two to fold, one too long for the room
    tokens = [(word, "N") if task == "chunk" else word for word in words]
    sentences += [[], tokens[:2], tokens[2:], tuple(sentences[0])]
    sentences += [(sentences[1] * 257)[:length] for length in (256, 257, 1)]
    expected = tagger.predict(sentences)
    assert [tagger.predict_single(sentence) for sentence in sentences] == expected
    with pytest.raises(laso.InputError, match="sentence 0, token 1"):
        tagger.predict_single([tokens[3], None])


def test_a_usual_sentence_alone_needs_no_new_arrays(monkeypatch):
    tagger, sentences = trained("chunk"), [[("the", "D"), ("dog", "N")], [("took", "V")]]
    expected = tagger.predict(sentences)
    monkeypatch.delattr(Predictor, "_search")
    assert [tagger.predict_single(sentence) for sentence in sentences] == expected


ODD_LINES = ["", "", " ", "-DOCSTART- -X- O", "# id = 3", "# a note", "# N O", "#tag N B-NP"]
ODD_LINES += ["5%s N I-NP", "-D N O", "e\u0301 N B-XP", "New York\tN\tB-NP", "dog N", "a  N O"]


@pytest.mark.parametrize(
    ("task", "options", "scheme"),
    [
        ("chunk", {}, "keep"),
        ("ner", {"word_lists": ("red dog",)}, "iob1"),
        ("pos", {}, "keep"),
        ("joint", {}, "bioes"),
    ],
)
@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.sampled_from(" \t"), st.integers(1, 2))
def test_runs_are_tagged_and_scored_as_their_sentences_are(
    tmp_path_factory, task, options, scheme, random, separator, threads
):
    tagger, folder = trained(task, **options), tmp_path_factory.mktemp("runs")
    lines = toy.as_text(*toy.corpus(24, random.randrange(99), noise=0.2)).split("\n")
    for line in random.sample(ODD_LINES, 3):
        lines.insert(random.randrange(60, len(lines)), line)
    text = "\n".join(line if "=" in line else line.replace(" ", separator) for line in lines)
    (file := folder / "in.txt").write_text(text[: len(text) - random.randrange(3)], "utf-8")

    def outcome(shortest_run):
        with pytest.MonkeyPatch.context() as patch:
            small_pieces(patch, shortest_run)
            try:
                tagger.tag_file(file, folder / "out.txt", scheme=scheme, threads=threads)
                scores = tagger.evaluate(file, threads=threads)
            except laso.InputError as error:
                return str(error)
        return (folder / "out.txt").read_bytes(), scores.as_dict(), str(scores)

    assert outcome(1) == outcome(len(text) + 1)


def small_pieces(patch, shortest_run):
    patch.setattr(conll, "_SHORTEST_RUN", shortest_run)
    patch.setattr("laso._files._PIECE", 300)
    patch.setattr("laso.corpus.sample.SAMPLE", 5)
    patch.setattr("laso.corpus.reader._PROMPT_SAMPLE", 5)


def test_a_regular_file_goes_in_runs_and_a_bad_label_there_has_its_line(tmp_path, monkeypatch):
    small_pieces(monkeypatch, 1)
    sizes, cells = [], ColumnBlock.cells
    monkeypatch.setattr(
        ColumnBlock, "cells", lambda run, names: sizes.append(run.size) or cells(run, names)
    )
    text = "# id = 1\n-DOCSTART- -X- O\n\n".join([toy.as_text(*toy.corpus(5))] * 9)
    (file := tmp_path / "in.txt").write_text(text, "utf-8")
    trained("chunk").tag_file(file, tmp_path / "out.txt")
    assert sum(sizes) > 0.7 * 9 * sum(map(len, toy.corpus(5)[0]))
    file.write_text(f"{text}dog N B-NP\ndog N what\n\n", "utf-8")
    with pytest.raises(laso.InputError, match=f"line {len(text.splitlines()) + 2}: 'what' is not"):
        trained("chunk").evaluate(file)


def test_runs_have_a_say_in_which_scheme_the_gold_labels_are_in(tmp_path, monkeypatch):
    small_pieces(monkeypatch, 1)
    tagger = laso.Tagger("ner").fit([["Ada", "left"], ["it", "left"]], [["B-PER", "O"], ["O", "O"]])
    (file := tmp_path / "in.txt").write_text("it O\nleft O\n\n" * 50 + "Ada I-PER\nleft O\n\n" * 9)
    assert tagger.evaluate(file).accuracy == tagger.evaluate(file, confusions=1).accuracy == 100
