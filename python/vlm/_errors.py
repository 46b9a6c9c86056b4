"""An exception for each way to fail."""


class Error(Exception):
    """The base of the package's own exceptions. After any of them the model is still usable."""


class InvalidArgumentError(Error, ValueError):
    """The call asked for something that makes no sense."""


class FileError(Error, OSError):
    """A model or a folder cannot be found, read or downloaded."""


class BadModelError(Error):
    """A model file is damaged, foreign or contradicts itself."""


class BadImageError(Error, ValueError):
    """An image is damaged or of an unknown kind."""


class UnsupportedError(Error):
    """Valid input that needs something the library lacks."""


class LimitExceededError(Error):
    """Input is past a stated limit, such as the context."""


class NumericalError(Error):
    """The model produced values that are not finite."""


class OutOfMemoryError(Error, MemoryError):
    """The request did not fit in memory, even with the caches freed."""


class IncompleteAnswerError(Error):
    """The answer ended before its JSON did."""
