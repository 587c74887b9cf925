"""Hugging Face models as batched models."""

from importlib.util import find_spec

for _package in ("torch", "transformers"):
    if find_spec(_package) is None:
        raise ModuleNotFoundError(
            f"decoding text needs {_package}: pip install 'laso[transformers]'", name=_package
        )
