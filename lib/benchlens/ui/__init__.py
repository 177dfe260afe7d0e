"""What the pages draw. Read `shell.py` first: it gives each page a `View`, which is all that it may ask."""
