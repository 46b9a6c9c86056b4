"""Vision-language models on the CPU.

>>> print(vlm.Model().ask("What is this?", "cat.jpg"))
"""

from vlm._answer import Answer, Logprob, Progress, Timings, ToolCall
from vlm._engine import LoadOptions, ModelInfo
from vlm._errors import (
    BadImageError,
    BadModelError,
    Error,
    FileError,
    IncompleteAnswerError,
    InvalidArgumentError,
    LimitExceededError,
    NumericalError,
    OutOfMemoryError,
    UnsupportedError,
)
from vlm._images import Image
from vlm._model import DEFAULT_MODEL, Chat, Model
from vlm._request import Message, Options
from vlm._stream import Stream

__all__ = [
    "DEFAULT_MODEL",
    "Answer",
    "BadImageError",
    "BadModelError",
    "Chat",
    "Error",
    "FileError",
    "Image",
    "IncompleteAnswerError",
    "InvalidArgumentError",
    "LimitExceededError",
    "LoadOptions",
    "Logprob",
    "Message",
    "Model",
    "ModelInfo",
    "NumericalError",
    "Options",
    "OutOfMemoryError",
    "Progress",
    "Stream",
    "Timings",
    "ToolCall",
    "UnsupportedError",
]
