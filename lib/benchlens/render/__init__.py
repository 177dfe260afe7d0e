"""Tables, Markdown, HTML fragments and chart parts."""
