"""Noise, steps and means. Nothing here does I/O."""
