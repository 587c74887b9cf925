"""Any bytes give a result or an InputError. `fuzz/run.py` runs the same check for longer."""

import importlib.util
import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

_SPEC = importlib.util.spec_from_file_location(
    "targets", Path(__file__).parents[2] / "fuzz" / "targets.py"
)
targets = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(targets)

SAMPLES = [path.read_bytes() for path in sorted((Path(__file__).parent / "files").rglob("*.*"))]
NAMES = "text tokens tags spans start end label answer data annotations result type value pos"
KEYS = NAMES.split()
LEAVES = (
    st.none()
    | st.integers(-1, 4)
    | st.floats()
    | st.sampled_from(["", "a b", "B-X", "O", "accept", "labels", "🎉", "\ud800", True])
)
JSON = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
)
choices = st.binary(min_size=targets.CHOICES, max_size=targets.CHOICES)


@settings(max_examples=400)
@given(choices, st.sampled_from(SAMPLES), st.sampled_from(SAMPLES), st.data())
def test_spliced_files(tmp_path, choice, first, second, data):
    cut, start = data.draw(st.integers(0, len(first))), data.draw(st.integers(0, len(second)))
    spliced = first[:cut] + data.draw(st.binary(max_size=2)) + second[start:]
    assert targets.read_anything(choice + spliced, tmp_path) in ("read", "refused")


@settings(max_examples=400)
@given(choices, st.lists(JSON, min_size=1, max_size=2))
def test_any_json(tmp_path, choice, items):
    data = "\n".join(map(json.dumps, items)).encode()
    assert targets.read_anything(b"\1" + choice[1:] + data, tmp_path) in ("read", "refused")


def test_the_check_tells_a_result_from_a_refusal(tmp_path):
    plain = bytes(targets.CHOICES)
    assert targets.read_anything(plain + b"a O\n", tmp_path) == "read"
    assert targets.read_anything(plain + b"a\0", tmp_path) == "refused"
