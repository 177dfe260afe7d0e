"""Text made from results: Markdown, HTML, JSON and webhook messages."""
