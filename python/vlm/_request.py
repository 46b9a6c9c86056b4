"""Messages and options, and the vlm_request that they make."""

import ctypes
import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from vlm import _c
from vlm._answer import Progress, Schema, ToolCall
from vlm._errors import InvalidArgumentError
from vlm._images import Image, to_pictures


@dataclass(frozen=True)
class Message:
    """One turn of a conversation. Its images come before its text."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    images: Sequence[Image] = ()
    reasoning: str = ""
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str | None = None
    """Of a tool's message: the call that it answers."""


Prompt = str | Sequence[Message]


class Options(TypedDict, total=False):
    """The keyword arguments of a question. One that is left out, or None, has its default."""

    system: str | None
    max_tokens: int | None
    """Of the reasoning and the answer together: 2048, or with 0 all that the context holds."""
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    logprobs: bool | None
    top_logprobs: int | None
    max_slices: int | None
    downsample: Literal[4, 16] | None
    thinking: bool | None
    reasoning_effort: str | None
    reasoning_budget: int | None
    tools: Sequence[Mapping[str, Any]] | None
    """In OpenAI's form: {"type": "function", "function": {"name": ..., "parameters": ...}}."""
    tool_choice: Literal["auto", "none", "required"] | None
    tool_name: str | None
    """The tool that a required call must be of."""
    single_tool_call: bool | None
    raw: bool | None
    """Leaves out the chat template, and reads special tokens in the prompt as such."""
    on_progress: Callable[[Progress], object] | None
    on_reasoning: Callable[[str], object] | None


def to_messages(prompt: Prompt, images: Sequence[Image]) -> list[Message]:
    """Copies the images, so that later changes to a file or an array leave them alone."""
    if isinstance(prompt, str):
        return [_with_pictures(Message("user", prompt, images))]
    if not _is_conversation(prompt):
        raise TypeError("the prompt comes before the images, and is a str or a list of vlm.Message")
    if images:
        raise InvalidArgumentError("with a list of messages, each image goes in its message")
    return [_with_pictures(message) for message in prompt]


def make_request(messages: Sequence[Message], schema: Schema[Any], options: Options) -> Any:
    """Returns a vlm_request that owns all that it points to. It has no callbacks yet."""
    values = _c.given(options, Options.__optional_keys__)
    for callback in ("on_progress", "on_reasoning"):
        values.pop(callback, None)
    if "system" in values:
        messages = [Message("system", values.pop("system")), *messages]
    values["messages"] = _array(_c.vlm_message, map(_make_message, messages))
    values["message_count"] = len(messages)
    if "stop" in values:
        stops = [values["stop"]] if isinstance(values["stop"], str) else values["stop"]
        values["stop"] = _array(ctypes.c_char_p, (_c.to_c_string("stop", stop) for stop in stops))
        values["stop_count"] = len(values["stop"])
    if "logit_bias" in values:
        biases = [_make_bias(*entry) for entry in values["logit_bias"].items()]
        values["logit_bias"] = _array(_c.vlm_logit_bias, biases)
        values["logit_bias_count"] = len(biases)
    if "thinking" in values:
        is_on = _c.choose("thinking", values["thinking"], (False, True))
        values["thinking"] = _c.VLM_THINKING_ON if is_on else _c.VLM_THINKING_OFF
    if "tool_choice" in values:
        values["tool_choice"] = _c.choose("tool_choice", values["tool_choice"], _c.TOOL_CHOICES)
    if "tools" in values:
        values["tools"] = json.dumps(values["tools"])
    if schema is not None:
        values["json_schema"] = json.dumps(_to_json_schema(schema))

    request = _c.vlm_request()
    _c.library().vlm_request_init(request, ctypes.sizeof(request))
    _c.assign(request, values)
    return request


def _is_conversation(prompt: object) -> bool:
    return isinstance(prompt, Sequence) and all(isinstance(turn, Message) for turn in prompt)


def _with_pictures(message: Message) -> Message:
    if isinstance(message.images, str | bytes) or not isinstance(message.images, Sequence):
        raise TypeError("a message's images are a list")
    pictures = [picture for image in message.images for picture in to_pictures(image)]
    return dataclasses.replace(message, images=pictures)


def _make_message(message: Message) -> Any:
    text, reasoning = str.encode(message.text), str.encode(message.reasoning)
    parts = [picture.to_part() for image in message.images for picture in to_pictures(image)]
    parts.append(_c.vlm_part(ctypes.sizeof(_c.vlm_part), _c.VLM_PART_TEXT, text, len(text)))
    made = _c.vlm_message(
        struct_size=ctypes.sizeof(_c.vlm_message),
        role=_c.to_c_string("role", message.role),
        parts=_array(_c.vlm_part, parts),
        part_count=len(parts),
        reasoning=reasoning or None,
        reasoning_size=len(reasoning),
        tool_calls=_array(_c.vlm_tool_call, map(_make_tool_call, message.tool_calls)),
        tool_call_count=len(message.tool_calls),
    )
    if message.tool_call_id is not None:
        _c.assign(made, {"tool_call_id": message.tool_call_id})
    return made


def _make_tool_call(call: ToolCall) -> Any:
    made = _c.vlm_tool_call(struct_size=ctypes.sizeof(_c.vlm_tool_call))
    _c.assign(made, {"id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)})
    return made


def _make_bias(token: int, bias: float) -> Any:
    made = _c.vlm_logit_bias()
    _c.assign(made, {"id": token, "bias": bias})
    return made


def _to_json_schema(schema: Any) -> Any:
    if isinstance(schema, Mapping):
        return dict(schema)
    if not hasattr(schema, "model_json_schema"):
        raise TypeError("a schema is a Pydantic model, or a JSON Schema in a dict")
    return schema.model_json_schema()


def _array(element: Any, values: Iterable[Any]) -> Any:
    items = list(values)
    return (element * len(items))(*items)
