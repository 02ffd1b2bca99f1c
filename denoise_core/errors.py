"""The failures that Quell explains to its user."""


class QuellError(Exception):
    """A failure whose message names the cause and the way out."""


class Cancelled(QuellError):  # noqa: N818 (a request, not a fault)
    """Raise this from a progress callback to stop the work."""

    def __init__(self, message: str = "Denoising was cancelled.") -> None:
        super().__init__(message)


class OptionError(QuellError):
    """An option is unknown, out of range or at odds with another."""
