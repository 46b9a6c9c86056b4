"""vlm.h in ctypes, under the header's own names. A test holds it to the C compiler's layout."""

import ctypes
import functools
import os
from collections.abc import Mapping
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from vlm import _errors

VLM_IMAGE_SIGNATURE_SIZE = 512
VLM_LOG_WARNING = 1
VLM_PART_TEXT, VLM_PART_IMAGE_BYTES, VLM_PART_IMAGE_PIXELS = 0, 2, 3
VLM_PIXELS_RGB, VLM_PIXELS_RGBA, VLM_PIXELS_GRAY = 0, 1, 8
VLM_THINKING_ON, VLM_THINKING_OFF = 1, 2

# Each enumeration in order, as Python spells its members.
PRECISIONS = ("fast", "exact")
CACHE_FORMATS = ("default", "f32", "f16", "int8", "int8-hadamard")
PHASES = ("image_decode", "encode", "prefill", "generate")
TOOL_CHOICES = ("auto", "none", "required")
FINISH_REASONS = ("stop", "length", "cancelled", "tool_calls")
ERRORS = {
    1: _errors.InvalidArgumentError,
    2: _errors.FileError,
    3: _errors.BadModelError,
    4: _errors.BadImageError,
    5: _errors.UnsupportedError,
    6: _errors.LimitExceededError,
    7: _errors.NumericalError,
    8: _errors.OutOfMemoryError,
}

vlm_log_callback = CFUNCTYPE(None, c_int, c_char_p, c_void_p)
vlm_text_callback = CFUNCTYPE(c_bool, c_void_p, c_size_t, c_void_p)
vlm_progress_callback = CFUNCTYPE(c_bool, c_int, c_int64, c_int64, c_void_p)


def _struct(name: str, /, **fields: Any) -> Any:
    return type(name, (Structure,), {"_fields_": list(fields.items()), "__slots__": ()})


vlm_model_files = _struct("vlm_model_files", model=c_char_p, mmproj=c_char_p)
vlm_engine_options = _struct(
    "vlm_engine_options",
    struct_size=c_size_t,
    model=c_char_p,
    mmproj=c_char_p,
    threads=c_int32,
    context=c_int32,
    max_batch=c_int32,
    vision_blocks=c_int32,
    precision=c_int,
    cache_format=c_int,
    cache_bytes=c_uint64,
    on_log=vlm_log_callback,
    user=c_void_p,
    draft=c_char_p,
    draft_tokens=c_int32,
)
vlm_engine_info = _struct(
    "vlm_engine_info",
    files=vlm_model_files,
    isa=c_char_p,
    has_vision=c_bool,
    why_no_vision=c_char_p,
    threads=c_int32,
    context=c_int32,
    max_batch=c_int32,
    vocabulary=c_int32,
    cache_format=c_int,
    load_s=c_double,
    temperature=c_float,
    top_k=c_int32,
    top_p=c_float,
    min_p=c_float,
    repeat_penalty=c_float,
    drafter=c_char_p,
)
vlm_part = _struct(
    "vlm_part",
    struct_size=c_size_t,
    type=c_int,
    data=c_char_p,
    size=c_size_t,
    page=c_int32,
    width=c_int32,
    height=c_int32,
    pixel_format=c_int,
    stride=c_size_t,
)
vlm_tool_call = _struct(
    "vlm_tool_call", struct_size=c_size_t, id=c_char_p, name=c_char_p, arguments=c_char_p
)
vlm_message = _struct(
    "vlm_message",
    struct_size=c_size_t,
    role=c_char_p,
    parts=POINTER(vlm_part),
    part_count=c_size_t,
    reasoning=c_char_p,
    reasoning_size=c_size_t,
    tool_calls=POINTER(vlm_tool_call),
    tool_call_count=c_size_t,
    tool_call_id=c_char_p,
)
vlm_logit_bias = _struct("vlm_logit_bias", id=c_int32, bias=c_float)
vlm_logprob = _struct("vlm_logprob", id=c_int32, logprob=c_float)
vlm_request = _struct(
    "vlm_request",
    struct_size=c_size_t,
    messages=POINTER(vlm_message),
    message_count=c_size_t,
    raw=c_bool,
    max_slices=c_int32,
    max_tokens=c_int32,
    temperature=c_float,
    top_k=c_int32,
    top_p=c_float,
    min_p=c_float,
    repeat_penalty=c_float,
    seed=c_uint64,
    stop=POINTER(c_char_p),
    stop_count=c_size_t,
    ignore_eos=c_bool,
    top_logprobs=c_int32,
    on_text=vlm_text_callback,
    on_progress=vlm_progress_callback,
    user=c_void_p,
    cancel=c_void_p,
    thinking=c_int,
    reasoning_budget=c_int32,
    reasoning_effort=c_char_p,
    downsample=c_int32,
    on_reasoning=vlm_text_callback,
    presence_penalty=c_float,
    frequency_penalty=c_float,
    logit_bias=POINTER(vlm_logit_bias),
    logit_bias_count=c_size_t,
    logprobs=c_bool,
    on_token=c_void_p,
    on_accepted=c_void_p,
    json_schema=c_char_p,
    tools=c_char_p,
    tool_name=c_char_p,
    tool_choice=c_int,
    single_tool_call=c_bool,
    continue_message=c_bool,
    add_bos=c_bool,
    prompt_ids=POINTER(c_int32),
    prompt_count=c_size_t,
)
vlm_result = _struct(
    "vlm_result",
    text=c_void_p,
    text_size=c_size_t,
    finish_reason=c_int,
    prompt_ids=POINTER(c_int32),
    prompt_count=c_size_t,
    cached_count=c_size_t,
    token_ids=POINTER(c_int32),
    token_count=c_size_t,
    logprobs=POINTER(vlm_logprob),
    logprobs_per_token=c_size_t,
    image_decode_s=c_double,
    encode_s=c_double,
    prefill_s=c_double,
    first_token_s=c_double,
    decode_s=c_double,
    reasoning=c_void_p,
    reasoning_size=c_size_t,
    reasoning_count=c_size_t,
    token_logprobs=POINTER(c_float),
    tool_calls=POINTER(vlm_tool_call),
    tool_call_count=c_size_t,
    drafted_count=c_size_t,
    accepted_count=c_size_t,
)

# Each function's result, then its parameters.
_FUNCTIONS: dict[str, list[Any]] = {
    "vlm_last_error": [c_char_p],
    "vlm_is_image": [c_bool, c_char_p, c_size_t],
    "vlm_image_page_count": [c_int, c_char_p, c_size_t, POINTER(c_int32)],
    "vlm_engine_options_init": [None, POINTER(vlm_engine_options), c_size_t],
    "vlm_engine_create": [c_int, POINTER(vlm_engine_options), POINTER(c_void_p)],
    "vlm_engine_free": [None, c_void_p],
    "vlm_engine_get_info": [POINTER(vlm_engine_info), c_void_p],
    "vlm_engine_clear_caches": [c_int, c_void_p],
    "vlm_cancel_create": [c_int, POINTER(c_void_p)],
    "vlm_cancel_free": [None, c_void_p],
    "vlm_cancel_set": [None, c_void_p],
    "vlm_request_init": [None, POINTER(vlm_request), c_size_t],
    "vlm_generate": [c_int, c_void_p, POINTER(vlm_request), POINTER(POINTER(vlm_result))],
    "vlm_result_free": [None, POINTER(vlm_result)],
}


def native_folder() -> Path:
    """Holds bin/ and lib/: the wheel's own, or for the source tree those of a build."""
    packaged = Path(__file__).parent / "native"
    if packaged.is_dir():
        return packaged
    return Path(os.environ.get("VLM_BUILD_DIR") or Path(__file__).parents[2] / "build").absolute()


@functools.cache
def library() -> ctypes.CDLL:
    """Loads libvlm on first use. ctypes releases the GIL during each call."""
    loaded = ctypes.CDLL(str(native_folder() / "lib" / "libvlm.so.0"))
    for name, (result, *parameters) in _FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


def check(status: int) -> None:
    """Call it on the thread that got `status`, since each thread has its own last error."""
    if status != 0:
        raise ERRORS.get(status, _errors.Error)(to_text(library().vlm_last_error()))


def to_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def read_text(address: int, size: int) -> str:
    return to_text(ctypes.string_at(address, size))


def to_c_string(name: str, text: str | os.PathLike[str]) -> bytes:
    # A path may hold bytes that are not UTF-8.
    data = str.encode(os.fspath(text), errors="surrogateescape")
    if 0 in data:
        raise _errors.InvalidArgumentError(f"{name} must not hold a zero character")
    return data


def choose(name: str, choice: object, choices: tuple[object, ...]) -> int:
    if choice not in choices:
        raise _errors.InvalidArgumentError(f"{name} must be one of {choices}, not {choice!r}")
    return choices.index(choice)


def assign(struct: Structure, values: Mapping[str, Any]) -> None:
    """Sets fields, and refuses the values that ctypes would change in silence."""
    types = {field[0]: field[1] for field in struct._fields_}
    for name, value in values.items():
        try:
            setattr(struct, name, to_c_string(name, value) if types[name] is c_char_p else value)
        except TypeError:
            raise TypeError(f"{name} cannot be a {type(value).__name__}") from None
        if types[name] in (c_bool, c_int32, c_uint64) and getattr(struct, name) != value:
            raise _errors.InvalidArgumentError(f"{name} cannot be {value!r}")


def given(options: Mapping[str, object], known: frozenset[str]) -> dict[str, Any]:
    """The keyword arguments that are not None."""
    if unknown := options.keys() - known:
        raise TypeError(f"{min(unknown)!r} is not an option; there are {', '.join(sorted(known))}")
    return {name: value for name, value in options.items() if value is not None}
