"""The one exception that earmask raises on purpose."""


class EarmaskError(ValueError):
    """Input that cannot be used. The message is one line that names the input and the cause."""
