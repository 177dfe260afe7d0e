"""The one error that users are meant to see."""


class BenchlensError(ValueError):
    """Bad usage or input. The message names the cause and, where there is one, the fix."""
