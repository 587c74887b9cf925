"""Annotated text: readers, tag schemes and metrics. Knows nothing of search."""
