"""Benchlens: what really got worse, since when, and why."""
