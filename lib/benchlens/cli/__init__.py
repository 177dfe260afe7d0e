"""The command line: each command selects, calls the workspace and prints. Start at `main.py`."""
