"""Limits on what an output may be. They remove outputs, and never change a score."""
