"""The command line: each command selects, calls and prints."""
