"""A loaded model, and a conversation with one."""

from __future__ import annotations

import abc
import os
from typing import TYPE_CHECKING

from vlm import _bridge, _c
from vlm._answer import Answer, Parsed, Schema
from vlm._engine import Engine, LoadOptions, ModelInfo
from vlm._errors import UnsupportedError
from vlm._images import Image
from vlm._request import Message, Options, Prompt, make_request, to_messages
from vlm._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class _Answerer(abc.ABC):
    def ask(
        self,
        prompt: Prompt,
        *images: Image,
        schema: Schema[Parsed] = None,
        **options: Unpack[Options],
    ) -> Answer[Parsed]:
        """Answers a question about any number of images. With a `schema`, the answer fits it."""
        return self._start(to_messages(prompt, images), schema, options, wants_pieces=False).answer

    def stream(
        self,
        prompt: Prompt,
        *images: Image,
        schema: Schema[Parsed] = None,
        **options: Unpack[Options],
    ) -> Stream[Parsed]:
        """As `ask`, but returns at once. Loop over the result for the text as it comes."""
        return self._start(to_messages(prompt, images), schema, options, wants_pieces=True)

    @abc.abstractmethod
    def _start(
        self, new: list[Message], schema: Schema[Parsed], options: Options, *, wants_pieces: bool
    ) -> Stream[Parsed]: ...


class Model(_Answerer):
    """A model in memory. Questions from several threads are batched."""

    def __init__(
        self, name: str | os.PathLike[str] = DEFAULT_MODEL, **options: Unpack[LoadOptions]
    ) -> None:
        """Loads a GGUF file, a checkpoint folder, an Ollama name or a Hugging Face name.

        The last is downloaded if it is not on this machine.
        """
        values = _c.given(options, LoadOptions.__optional_keys__)
        offline = bool(values.pop("offline", False))
        require_vision = bool(values.pop("require_vision", False))
        if isinstance(name, str) and not os.path.exists(name):
            needs_vision = require_vision and "mmproj" not in values
            _bridge.download(name, offline=offline, needs_vision=needs_vision)
        self._engine = Engine(name, values)
        if require_vision and not self.info.has_vision:
            self.close()
            raise UnsupportedError(self.info.why_no_vision)

    @property
    def info(self) -> ModelInfo:
        return self._engine.info

    def chat(self, **options: Unpack[Options]) -> Chat:
        """Starts a conversation. The options hold for each turn that does not give its own."""
        return Chat(self._engine, options)

    def clear_caches(self) -> None:
        """Frees the memory that is kept for images and prompts seen before."""
        self._engine.clear_caches()

    def close(self) -> None:
        """Cancels the answers under way, and frees the model."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(
        self, new: list[Message], schema: Schema[Parsed], options: Options, *, wants_pieces: bool
    ) -> Stream[Parsed]:
        request = make_request(new, schema, options)
        return Stream(
            self._engine, request, schema, options, wants_pieces=wants_pieces, on_answer=None
        )


class Chat(_Answerer):
    """A conversation, from `Model.chat`. Follow-ups reuse the work done on earlier turns.

    A turn that fails, or whose loop is left early, leaves no trace.
    """

    def __init__(self, engine: Engine, options: Options) -> None:
        self._engine = engine
        self._options = options
        self.messages: list[Message] = []

    def _start(
        self, new: list[Message], schema: Schema[Parsed], options: Options, *, wants_pieces: bool
    ) -> Stream[Parsed]:
        options = self._options | options

        def remember(answer: Answer[Parsed]) -> None:
            # Templates supply the space that an answer starts with.
            text = answer.text.strip()
            if text or answer.tool_calls:
                reply = Message("assistant", text, (), answer.reasoning, answer.tool_calls)
                self.messages += [*new, reply]

        request = make_request(to_messages(self.messages, ()) + new, schema, options)
        return Stream(
            self._engine, request, schema, options, wants_pieces=wants_pieces, on_answer=remember
        )
