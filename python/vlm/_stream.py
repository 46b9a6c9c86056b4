"""Carries an answer from the thread that makes it to the one that reads it."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, Generic

from vlm import _c
from vlm._answer import Answer, Parsed, Progress, Schema
from vlm._engine import POLL_S, Engine
from vlm._request import Options


class Stream(Generic[Parsed]):
    """An answer under way. Loop over it for the text, in pieces of whole characters.

    Leaving the loop, or dropping the stream, cancels the answer.
    """

    def __init__(
        self,
        engine: Engine,
        request: Any,
        schema: Schema[Parsed],
        options: Options,
        *,
        wants_pieces: bool,
        on_answer: Callable[[Answer[Parsed]], None] | None,
    ) -> None:
        self._engine = engine
        self._on_answer = on_answer
        # Each is a piece of text, or a callback and its argument, or None to wake the reader.
        events: SimpleQueue[Any] = SimpleQueue()
        _connect(request, events, options, wants_pieces)
        self._events = events
        self._call = engine.start(request, schema)
        self._call.future.add_done_callback(lambda _: events.put(None))
        weakref.finalize(self, self._call.cancel)

    def __iter__(self) -> Iterator[str]:
        self._engine.check_process()
        try:
            while not (self._call.future.done() and self._events.empty()):
                event = self._next_event()
                if isinstance(event, str):
                    yield event
                elif event is not None:
                    callback, argument = event
                    callback(argument)
        except BaseException:
            self._on_answer = None
            self.cancel()
            raise
        answer = self._call.future.result()
        on_answer, self._on_answer = self._on_answer, None
        if on_answer:
            on_answer(answer)

    @property
    def answer(self) -> Answer[Parsed]:
        """Waits for the end. If the stream was cancelled, it is the answer so far."""
        for _ in self:
            pass
        return self._call.future.result()

    def cancel(self) -> None:
        """Ends the answer early, with no error. Any thread may call it."""
        self._call.cancel()

    def _next_event(self) -> Any:
        self._engine.check_process()
        with contextlib.suppress(Empty):
            return self._events.get(timeout=POLL_S)


def _connect(request: Any, events: SimpleQueue[Any], options: Options, wants_pieces: bool) -> None:
    """The user's callbacks run on the reading thread, where their exceptions can be raised."""

    def send(event: object) -> bool:
        events.put(event)
        return True

    if wants_pieces:
        request.on_text = _c.vlm_text_callback(lambda text, size, _: send(_c.read_text(text, size)))
    if on_reasoning := options.get("on_reasoning"):
        request.on_reasoning = _c.vlm_text_callback(
            lambda text, size, _: send((on_reasoning, _c.read_text(text, size)))
        )
    if on_progress := options.get("on_progress"):
        request.on_progress = _c.vlm_progress_callback(
            lambda phase, done, total, _: send(
                (on_progress, Progress._make((_c.PHASES[phase], done, total)))
            )
        )
