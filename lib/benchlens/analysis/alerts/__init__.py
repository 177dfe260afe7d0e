"""Alerts: each series' bad stretches, grouped by commit range and cause. See docs/alerts.md."""
