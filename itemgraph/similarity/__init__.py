"""Engines, the exact top-k kernels and re-ranking."""
