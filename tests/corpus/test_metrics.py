import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval

from laso.corpus.metrics import Scores
from laso.corpus.schemes import PREFIXES, detect_scheme, read_spans, write_spans

tags = st.sampled_from(["O"] + [f"{prefix}-{kind}" for prefix in "BIES" for kind in ("A", "B-C")])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1, max_size=4))
def test_scores_agree_with_seqeval(sentences):
    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    scores = Scores(spans=True)
    for right, found in zip(gold, predicted, strict=True):
        scores.add(right, found)
    for name in ("precision", "recall", "f1", "accuracy"):
        expected = getattr(seqeval, f"{name}_score")(gold, predicted)
        assert scores.as_dict()[name] == pytest.approx(100 * expected)


@pytest.mark.parametrize("scheme", sorted(set(PREFIXES) - {"io"}))
@given(st.lists(tags))
def test_a_scheme_keeps_the_spans_and_is_recognised(scheme, sentence):
    sentence = [*sentence, "B-A", "I-A", "S-A", "O", *["S-A", "O"] * len(sentence), "S-A"]
    spans = read_spans(sentence)
    written = write_spans(spans, len(sentence), scheme)
    assert read_spans(written) == spans
    assert detect_scheme([written], [spans]) == scheme
