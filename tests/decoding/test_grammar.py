"""`Json` and `Regex`, against enumeration and the standard library's parsers."""

import json
import pickle
import re
from functools import cache
from itertools import product

import pytest

import laso
from decoding import tiny
from decoding.tiny import END, tokenizers, torch, transformers

pytest.importorskip("llguidance")

PIECES = ["<pad>", "</s>", "<s>", *'ab1-{}":,Ġtruefals', "ab", "11", "true", '":']
SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "boolean"}, "b": {"enum": ["ab", 1]}},
    "required": ["a", "b"],
    "additionalProperties": False,
}


@cache
def parts():
    ids = {piece: at for at, piece in enumerate(dict.fromkeys(PIECES))}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("a", "b")]))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    names = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"}
    model = tiny.model("gpt2")
    model.resize_token_embeddings(len(ids) + 2, mean_resizing=False)  # models pad their tables
    return model, transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **names)


def decode(strategy, constraint, **options):
    return laso.TextDecoder(*parts()).decode(["ab"], strategy, constraints=constraint, **options)[0]


def test_exhaustive_search_finds_the_best_of_every_spelling_that_matches():
    pattern, tokenizer = r"(ab|a)1{1,2}", parts()[1]
    pieces = tokenizer.convert_tokens_to_ids(["a", "b", "1", "ab", "11"])
    runs = [run for length in range(1, 5) for run in product(pieces, repeat=length)]
    valid = [[*run, END] for run in runs if re.fullmatch(pattern, tokenizer.decode(run))]
    best = {}
    for each in laso.TextDecoder(*parts()).score(["ab"] * len(valid), valid):
        best[each.text] = max(each.score, best.get(each.text, -99))
    result = decode(laso.Exhaustive(), laso.Regex(pattern), max_new_tokens=6, n_best=9)
    assert {each.text: each.score for each in result.hypotheses} == pytest.approx(best, abs=1e-4)
    assert result.optimal and len(best) == 4


@pytest.mark.parametrize("schema", [SCHEMA, json.dumps(SCHEMA)])
def test_outputs_follow_the_schema_at_both_doors(schema):
    constraint = pickle.loads(pickle.dumps(laso.Json(schema)))
    every = {json.dumps({"a": a, "b": b}) for a in (True, False) for b in ("ab", 1)}
    result = decode(laso.Exhaustive(), constraint, max_new_tokens=30, n_best=5)
    assert {each.text for each in result.hypotheses} == every
    model, tokenizer = parts()
    ids = model.generate(
        torch.tensor([[3, 4]]), num_beams=2, max_new_tokens=30,
        constraints=constraint, tokenizer=tokenizer, custom_generate=laso.generate,
    )  # fmt: skip
    assert tokenizer.decode(ids[0, 2:], skip_special_tokens=True) in every
    assert decode(laso.Beam(2), constraint, max_new_tokens=5).best is None  # never half an object


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: laso.Regex("(a"), "cannot compile the pattern"),
        (lambda: laso.Regex(r"(a)\1"), "cannot compile the pattern"),
        (lambda: laso.Regex(5), "is text"),
        (lambda: laso.Json("{"), "cannot compile the schema"),
        (lambda: laso.Json({"type": "colour"}), "cannot compile the schema"),
        (lambda: laso.Json({"enum": {1}}), "cannot compile the schema"),
        (lambda: laso.Json({"type": "integer", "minimum": 2, "maximum": 1}), "cannot compile"),
        (lambda: laso.decode(print, laso.Greedy(), eos=0, constraints=laso.Json()), "reads text"),
    ],
)
def test_a_bad_grammar_is_refused_before_decoding(mistake, message):
    with pytest.raises(laso.InputError, match=message):
        mistake()


def test_a_sentencepiece_tokenizer_follows_a_pattern():
    pieces = ["<pad>", "</s>", "<unk>", "\u2581", "\u2581a", *"abcdefghijklmnopqrstuvwxyz"]
    inner = tokenizers.Tokenizer(tokenizers.models.Unigram([(each, -1.0) for each in pieces], 2))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    inner.decoder = tokenizers.decoders.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    config = transformers.GPT2Config(
        vocab_size=len(pieces),
        n_embd=8,
        n_layer=1,
        n_head=1,
        bos_token_id=1,
        eos_token_id=1,
        pad_token_id=0,
    )
    decoder = laso.TextDecoder(transformers.GPT2LMHeadModel(config).eval(), tokenizer)
    (result,) = decoder.decode(["a"], laso.Beam(2), constraints=laso.Regex("ab ab"))
    assert result.best.text == "ab ab"
    padded, plain = decoder.score(["a", "a"], [[5, 6, 1, 0, 0], [5, 6, 1]])
    assert (padded.tokens, padded.log_prob) == ((5, 6, 1), plain.log_prob)
