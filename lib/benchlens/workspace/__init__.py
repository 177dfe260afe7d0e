"""What `connect()` returns: readers, analysis, logs and a store, joined."""
