"""Hugging Face models as batched models."""

from laso._errors import require_extra

require_extra("transformers", "decoding text", "torch", "transformers")
