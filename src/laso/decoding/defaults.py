"""Defaults that the library and the command line share. Importing them costs nothing."""

ALPHA = 0.75
BATCH_SIZE = 16
BEAM_WIDTH = 4
MAX_NEW_TOKENS = 128
MAX_NODES = 100_000
WIDEST_BEAM = 1_000_000
MOST_ROWS = 1024  # prefixes that a TextDecoder scores at once, and so its widest beam
