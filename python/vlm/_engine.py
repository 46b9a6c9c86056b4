"""Owns an engine and the calls under way on it.

Python runs a signal handler only between its own instructions, so each long call gets a thread of
its own while the caller waits where Ctrl-C can reach it. Nothing here takes a lock, which a
finalizer or a forked child could find held: an engine is freed when its last reference goes, and
each call holds one.
"""

import atexit
import ctypes
import logging
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypedDict, TypeVar

from vlm import _c
from vlm._answer import Answer, Parsed, Schema, read_answer
from vlm._errors import Error, InvalidArgumentError

T = TypeVar("T")

POLL_S = 0.1
"""A signal that the system gave to another thread does not wake the main one."""


class LoadOptions(TypedDict, total=False):
    """The keyword arguments of a model. One that is left out, or None, has its default."""

    mmproj: str | os.PathLike[str] | None
    offline: bool | None
    """Fail in place of downloading."""
    require_vision: bool | None
    """Fetch a vision file that the cache lacks, and refuse a model that has none."""
    threads: int | None
    context: int | None
    max_batch: int | None
    vision_blocks: int | None
    precision: Literal["fast", "exact"] | None
    cache_format: Literal["f32", "f16", "int8", "int8-hadamard"] | None
    cache_bytes: int | None
    draft: str | os.PathLike[str] | None
    """What guesses tokens ahead: "auto", "off", "lookup" or the path of a drafter."""
    draft_tokens: int | None


@dataclass(frozen=True)
class ModelInfo:
    path: Path
    has_vision: bool
    why_no_vision: str
    isa: str
    threads: int
    context: int
    max_batch: int
    drafter: str
    load_s: float


class Owned:
    """A pointer that is freed with its last reference."""

    def __init__(self, free: Callable[[ctypes.c_void_p], None]) -> None:
        self.pointer = ctypes.c_void_p()
        self._free = free

    def __del__(self) -> None:
        self._free(self.pointer)


class Call(Generic[Parsed]):
    """One vlm_generate(), under way on a thread of its own."""

    def __init__(self, engine: Owned, request: Any, schema: Schema[Parsed]) -> None:
        self._cancel = Owned(_c.library().vlm_cancel_free)
        _c.check(_c.library().vlm_cancel_create(self._cancel.pointer))
        request.cancel = self._cancel.pointer
        # The thread lets go of the engine before anyone hears of the end.
        self._held = [engine]
        self.future = _in_thread(lambda: self._generate(request, schema), daemon=True)

    def cancel(self) -> None:
        _c.library().vlm_cancel_set(self._cancel.pointer)

    def _generate(self, request: Any, schema: Schema[Parsed]) -> Answer[Parsed]:
        result = ctypes.POINTER(_c.vlm_result)()
        try:
            _c.check(_c.library().vlm_generate(self._held[0].pointer, request, result))
            return read_answer(result.contents, schema)
        finally:
            _c.library().vlm_result_free(result)
            self._held.clear()


class Engine:
    def __init__(self, model: str | os.PathLike[str], values: dict[str, Any]) -> None:
        options = _make_options(model, values)
        self._process = os.getpid()
        self._calls: set[Call[Any]] = set()
        self._held = [Owned(_c.library().vlm_engine_free)]
        # Loading cannot be cancelled, so after Ctrl-C it ends unobserved, and before Python does.
        self.info = result_of(_in_thread(lambda: self._load(options), daemon=False))
        _engines.add(self)

    def start(self, request: Any, schema: Schema[Parsed]) -> Call[Parsed]:
        call = Call(self._usable(), request, schema)
        self._calls.add(call)
        calls = self._calls
        call.future.add_done_callback(lambda _: calls.discard(call))
        if not self._held:  # Another thread has just closed it.
            call.cancel()
        return call

    def clear_caches(self) -> None:
        engine = self._usable()
        _c.check(_c.library().vlm_engine_clear_caches(engine.pointer))

    def close(self) -> None:
        self._held.clear()
        if os.getpid() == self._process:
            calls = list(self._calls)
            for call in calls:
                call.cancel()
            wait([call.future for call in calls])

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise InvalidArgumentError(
                "this model was loaded before fork(): load another in the child process"
            )

    def _usable(self) -> Owned:
        self.check_process()
        try:
            return self._held[0]
        except IndexError:
            raise InvalidArgumentError("the model is closed") from None

    def _load(self, options: Any) -> ModelInfo:
        pointer = self._held[0].pointer
        _c.check(_c.library().vlm_engine_create(options, pointer))
        info = _c.library().vlm_engine_get_info(pointer).contents
        return ModelInfo(
            path=Path(os.fsdecode(info.files.model)),
            has_vision=info.has_vision,
            why_no_vision=_c.to_text(info.why_no_vision),
            isa=_c.to_text(info.isa),
            threads=info.threads,
            context=info.context,
            max_batch=info.max_batch,
            drafter=_c.to_text(info.drafter),
            load_s=info.load_s,
        )


def result_of(future: Future[T]) -> T:
    while not future.done():
        wait([future], POLL_S)
    return future.result()


def _in_thread(work: Callable[[], T], *, daemon: bool) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Error as error:
            future.set_exception(
                error.with_traceback(None)
            )  # This thread's frames explain nothing.
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="vlm", daemon=daemon).start()
    return future


def _make_options(model: str | os.PathLike[str], values: dict[str, Any]) -> Any:
    options = _c.vlm_engine_options()
    _c.library().vlm_engine_options_init(options, ctypes.sizeof(options))
    choices = {"precision": _c.PRECISIONS, "cache_format": _c.CACHE_FORMATS}
    chosen = {
        name: _c.choose(name, values[name], choices[name]) for name in values.keys() & choices
    }
    _c.assign(options, values | chosen | {"model": model, "on_log": _on_log})
    return options


def _log(level: int, message: bytes, _user: object) -> None:
    severity = logging.WARNING if level == _c.VLM_LOG_WARNING else logging.INFO
    logging.getLogger("vlm").log(severity, "%s", _c.to_text(message))


_on_log = _c.vlm_log_callback(_log)
_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """No thread may be in the library, or call back from it, while Python shuts down."""
    for engine in list(_engines):
        engine.close()
