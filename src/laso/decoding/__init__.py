"""Sequence models as search problems."""
