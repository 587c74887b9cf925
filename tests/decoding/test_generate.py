"""`laso.generate` against transformers' own loops."""

import copy
import warnings
from functools import cache, partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laso
from decoding import tiny
from decoding.tiny import END, TEXTS, torch, transformers

pytestmark = pytest.mark.filterwarnings("error:laso.generate leaves")

SHARING = ["t5", "bart", "marian", "m2m_100", "pegasus", "whisper", "gpt2", "llama", "qwen3", "opt"]
OTHERS = ["bloom", "gemma2", "mamba", "openai-gpt", "switch_transformers", "bert2gpt2", "trocr"]
built = cache(tiny.model)


def inputs_for(model, texts=TEXTS[:3], side=None):
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0), dtype=model.dtype)
    if model.main_input_name == "input_features":
        return {"input_features": draw(len(texts), 8, 100)}
    if model.main_input_name == "pixel_values":
        return {"pixel_values": draw(len(texts), 3, 8, 8)}
    side = side or ("right" if model.config.is_encoder_decoder else "left")
    found = tiny.tokenizer()(texts, padding=True, padding_side=side, return_tensors="pt")
    return {name: found[name] for name in ("input_ids", "attention_mask")}


def assert_same(model, inputs, **options):
    expected = model.generate(**inputs, **copy.deepcopy(options))
    found = model.generate(**inputs, **options, custom_generate=laso.generate)
    assert type(found) is type(expected)
    if isinstance(found, torch.Tensor):
        assert found.tolist() == expected.tolist()
        return found
    assert found.sequences.tolist() == expected.sequences.tolist()
    assert found.keys() - {"cache"} == expected.keys() - {"cache"}
    for name in found.keys() - {"cache"}:
        torch.testing.assert_close(found[name], expected[name], atol=2e-3, rtol=1e-3)
    return found


class FavoursByRow(transformers.LogitsProcessor):
    """Gives each row of the batch its own favourite, and keeps a count of steps."""

    steps = 0

    def __call__(self, ids, scores):
        self.steps += 1
        rows = torch.arange(len(scores))
        return scores.index_put(
            (rows, 4 + (rows + self.steps) % 9), torch.tensor(1.5), accumulate=True
        )


class StopsAt(transformers.StoppingCriteria):
    def __init__(self, token, whole_batch):
        self.token, self.whole_batch = token, whole_batch

    def __call__(self, ids, scores):
        return bool(ids[0, -1] == self.token) if self.whole_batch else ids[:, -1] == self.token


def allowed(index, ids):
    return [END, *range(4 + index + len(ids) % 2, 20)]


EXTRAS = [
    {"eos_token_id": [END, 6, 15]},
    {"min_new_tokens": 3},
    {"min_length": 5},
    {"no_repeat_ngram_size": 2},
    {"repetition_penalty": 1.4},
    {"encoder_repetition_penalty": 1.3},
    {"encoder_no_repeat_ngram_size": 3},
    {"bad_words_ids": [[7], [8, 8], [12, 5]]},
    {"suppress_tokens": [5, 16], "begin_suppress_tokens": [END, 9]},
    {"sequence_bias": [[[6], 2.0], [[6, 7], 3.0]]},
    {"exponential_decay_length_penalty": (2, 1.3)},
    {"renormalize_logits": True},
    {"use_cache": False},
    {"pad_token_id": 3},
    {"prefix_allowed_tokens_fn": allowed},
    {"logits_processor": [FavoursByRow()]},
    {"stopping_criteria": [StopsAt(11, False)]},
    {"stopping_criteria": [StopsAt(8, True)]},
    {"return_dict_in_generate": True},
    {"return_dict_in_generate": True, "output_scores": True, "output_logits": True},
]


@settings(max_examples=120)
@given(
    st.sampled_from(SHARING + OTHERS),
    st.integers(1, 4),
    st.sampled_from([True, False, "never"]),
    st.sampled_from([1.0, 0.0, 0.6, 2.0, -0.7]),
    st.lists(st.sampled_from(EXTRAS), max_size=3),
    st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3),
    st.sampled_from([None, "left", "right"]),
    st.data(),
)
def test_it_returns_what_generate_returns(family, width, rule, penalty, extras, texts, side, data):
    model = built(family)
    options = {"num_beams": width, "max_new_tokens": data.draw(st.integers(3, 9))}
    if width > 1:
        count = 1 if family == "whisper" else data.draw(st.integers(1, width))
        options |= {
            "early_stopping": rule,
            "length_penalty": penalty,
            "num_return_sequences": count,
        }
    for extra in copy.deepcopy(extras):
        options |= extra
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing|Unfeasible")
        assert_same(model, inputs_for(model, texts, side), **options)


@pytest.mark.parametrize("family", SHARING)
def test_each_input_is_read_once_and_leaves_when_it_is_done(family):
    model, rows = tiny.model(family, eos_token_id=[END, *range(4, 12)]), []
    options = {"num_beams": 3, "max_new_tokens": 9, "custom_generate": laso.generate}
    model.register_forward_hook(lambda _, given, output: rows.append(len(output.logits)))
    model.generate(**inputs_for(model, TEXTS), **options)
    first_call, rows[:] = len(rows), []
    model.generate(**inputs_for(model, TEXTS), **options)
    assert rows[0] == len(TEXTS) and len(rows) < first_call  # the trial is not made again


@pytest.mark.parametrize("family", ["t5", "llama"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, "autocast"])
def test_half_precision(family, dtype):
    model = tiny.model(family) if dtype == "autocast" else tiny.model(family).to(dtype)
    with torch.autocast("cpu", enabled=dtype == "autocast"):
        for width in (1, 3):
            assert_same(model, inputs_for(model), num_beams=width, max_new_tokens=6)
        shared = model.generate(
            **inputs_for(model),
            num_beams=2,
            max_new_tokens=3,
            share_cache=True,
            custom_generate=laso.generate,
        )
    assert len(shared) == 3


def test_nothing_goes_stale_and_the_model_is_left_as_it_was():
    peft = pytest.importorskip("peft")
    lora = peft.LoraConfig(r=2, lora_alpha=16, init_lora_weights=False, task_type="CAUSAL_LM")
    model, seen = peft.get_peft_model(tiny.model("llama"), lora).eval(), []

    def check(**options):
        before = repr(model), model.config.to_dict(), model.config._attn_implementation
        random = torch.get_rng_state()
        found = assert_same(model, inputs_for(model), num_beams=3, max_new_tokens=6, **options)
        assert before == (repr(model), model.config.to_dict(), model.config._attn_implementation)
        assert torch.equal(random, torch.get_rng_state())
        seen.append(str(found.tolist()))
        return found

    ids = check()
    with model.disable_adapter():
        check()
    model(ids, labels=ids).loss.backward()
    torch.optim.SGD([each for each in model.parameters() if each.requires_grad], 1.0).step()
    check()
    model.add_adapter("other", lora)
    model.eval().set_adapter("other")
    check()
    check(adapter_names=["default", "__base__", "other"])
    assert len(set(seen)) == len(seen)
    model.merge_adapter()
    check()


def test_prompt_tuning_and_other_unusual_inputs():
    model = built("llama")
    inputs = inputs_for(model, TEXTS[:1])
    embedded = {"inputs_embeds": model.get_input_embeddings()(inputs["input_ids"]).detach()}
    assert_same(model, embedded, num_beams=2, max_new_tokens=4)
    assert_same(model, inputs, num_beams=2, max_new_tokens=4, cache_implementation="static")
    assert_same(model, inputs, max_new_tokens=4, guidance_scale=1.5)
    first = assert_same(model, inputs, max_new_tokens=3, return_dict_in_generate=True)
    assert first.cache.get_seq_length() == first.sequences.shape[1] - 1
    t5 = built("t5")
    assert_same(
        t5,
        inputs_for(t5),
        num_beams=2,
        max_new_tokens=4,
        decoder_input_ids=torch.tensor([[5, 6]] * 3),
    )
    peft = pytest.importorskip("peft")
    for kind in (peft.PromptTuningConfig, peft.PrefixTuningConfig):
        tuned = peft.get_peft_model(
            tiny.model("llama"), kind(task_type="CAUSAL_LM", num_virtual_tokens=2)
        ).eval()
        with warnings.catch_warnings(action="ignore"):
            assert_same(tuned, inputs, num_beams=2, max_new_tokens=4)


def test_stop_strings_and_a_pipeline():
    model, tokenizer = built("gpt2"), tiny.tokenizer()
    for width in (1, 3):
        plain = model.generate(**inputs_for(model), num_beams=width, max_new_tokens=9)
        cut = assert_same(
            model,
            inputs_for(model),
            num_beams=width,
            max_new_tokens=9,
            stop_strings=["g", "d"],
            tokenizer=tokenizer,
        )
        assert cut.tolist() != plain.tolist()
    tokenizer = copy.deepcopy(tokenizer)  # a pipeline makes it pad on the left
    pipe = transformers.pipeline("text-generation", model=tiny.model("gpt2"), tokenizer=tokenizer)
    options = {"num_beams": 3, "max_new_tokens": 6, "do_sample": False}
    assert pipe(TEXTS, **options, custom_generate=laso.generate) == pipe(TEXTS, **options)
    (found,) = pipe(
        "ab",
        **options,
        custom_generate=laso.generate,
        constraints=laso.OneOf("egg"),
        tokenizer=tokenizer,
    )
    assert found["generated_text"].removeprefix("ab").strip() == "egg"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"do_sample": True}, "sampling"),
        ({"do_sample": True, "num_beams": 2}, "sampling"),
        ({"prompt_lookup_num_tokens": 2}, "assisted"),
        ({"assistant_model": "gpt2"}, "assisted"),
        ({"output_hidden_states": True, "return_dict_in_generate": True}, "hidden states"),
    ],
)
def test_what_it_cannot_do_goes_to_transformers_with_one_warning(options, named):
    model = built("llama")
    if "assistant_model" in options:
        options = {"assistant_model": tiny.model("gpt2")}
    run = partial(model.generate, **inputs_for(model, TEXTS[:1]), max_new_tokens=5, **options)
    torch.manual_seed(1)
    expected = run()
    torch.manual_seed(1)
    with pytest.warns(UserWarning, match=named) as caught:
        found = run(custom_generate=laso.generate)
    assert len(caught) == 1
    assert found[0].tolist() == expected[0].tolist() and len(found) == len(expected)
    with pytest.raises(laso.InputError, match="cannot apply constraints"):
        run(custom_generate=laso.generate, constraints=laso.MinLength(2))


def test_a_streamer_is_served():
    model, streamer = built("gpt2"), transformers.TextIteratorStreamer(tiny.tokenizer(), timeout=1)
    with pytest.warns(UserWarning, match="a streamer"):
        ids = model.generate(
            **inputs_for(model, TEXTS[:1]),
            max_new_tokens=4,
            streamer=streamer,
            custom_generate=laso.generate,
        )
    assert "".join(streamer) == tiny.tokenizer().decode(ids[0])


@pytest.mark.parametrize("family", ["t5", "bart", "gpt2", "bloom", "whisper"])
def test_constraints_give_what_the_decoder_gives(family):
    model, tokenizer = built(family), tiny.tokenizer()
    choices = laso.OneOf("a bad", "a bad egg", "cafe", "fed")
    options = {"max_new_tokens": 12, "constraints": [choices, laso.Require("a")]}
    ids = model.generate(
        **inputs_for(model),
        **options,
        num_beams=3,
        tokenizer=tokenizer,
        custom_generate=laso.generate,
    )
    found = tokenizer.batch_decode(ids, skip_special_tokens=True)
    if family == "whisper":
        assert set(found) <= {"a bad", "a bad egg", "cafe"}
        return
    results = laso.TextDecoder(model, tokenizer).decode(TEXTS[:3], laso.Beam(3), alpha=1, **options)
    prompts = [""] * 3 if model.config.is_encoder_decoder else [text + " " for text in TEXTS]
    assert found == [
        prompt + each.best.text for prompt, each in zip(prompts, results, strict=False)
    ]


def test_too_few_outputs_are_not_made_up():
    model = built("gpt2")
    with pytest.warns(UserWarning, match="2 of the 4 sequences"):
        found = model.generate(
            torch.tensor([[5, 6]]), num_beams=4, num_return_sequences=4, max_new_tokens=4,
            pad_token_id=3,
            prefix_allowed_tokens_fn=lambda _, ids: [7, 8] if len(ids) == 2 else [END],
            return_dict_in_generate=True, output_scores=True, custom_generate=laso.generate,
        )  # fmt: skip
    assert sorted(found.sequences[:, 2:].tolist()) == [[3, 3], [3, 3], [7, END], [8, END]]
    assert found.sequences_scores.isfinite().tolist() == [True, True, False, False]
