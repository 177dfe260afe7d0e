"""Where results, logs and notes are kept. Only this package holds SQL."""
