"""Summaries, comparison, noise, steps and alerts: frames in, frames out, no I/O."""
