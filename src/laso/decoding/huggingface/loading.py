"""Loading a model and its tokenizer by name or from a folder."""

import os
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from laso._errors import InputError
from laso._files import PathLike


def load(name: PathLike, device: str) -> tuple[Any, Any]:
    """The model in float32 on `device`, and its tokenizer. No code of the model's own is run."""
    name = os.fspath(name)
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"cannot use the device {device!r}: {_gist(error)}") from None
    path = Path(name)
    if (path.exists() or name.startswith((".", os.sep))) and not (path / "config.json").is_file():
        raise InputError(f"cannot load the model {name}: it is not a folder with a config.json")
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, report = kind.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # the hub, the file formats and the tokenizers each have their own
        raise InputError(f"cannot load the model {name}: {_gist(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"the model {name} lacks weights that generating needs, such as {missing[0]}"
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"cannot load the model {name}: its tokenizer's files are missing")
    return model.to(device), tokenizer


def _gist(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
