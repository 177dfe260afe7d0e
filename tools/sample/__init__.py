"""The generator of the synthetic sample. `stories` says what happens; the rest writes it down."""
