"""What a model gives back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, cast

from vlm import _c
from vlm._errors import IncompleteAnswerError, InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Parsed = TypeVar("Parsed", default=Any)
else:
    from typing import TypeVar

    Parsed = TypeVar("Parsed")

Schema = type[Parsed] | Mapping[str, Any] | None
"""A Pydantic model or a JSON Schema."""

FinishReason = Literal["stop", "length", "cancelled", "tool_calls"]
Phase = Literal["image_decode", "encode", "prefill", "generate"]


class Progress(NamedTuple):
    """Counts images, views, the prompt's tokens or generated tokens, by the phase."""

    phase: Phase
    done: int
    total: int


class Logprob(NamedTuple):
    id: int
    logprob: float


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Timings:
    """Seconds. `decode_s` covers the tokens after the first."""

    image_decode_s: float
    encode_s: float
    prefill_s: float
    first_token_s: float
    decode_s: float


@dataclass(frozen=True)
class Answer(Generic[Parsed]):
    """Prints as its text."""

    text: str
    finish_reason: FinishReason
    reasoning: str = field(repr=False)
    tool_calls: list[ToolCall] = field(repr=False)
    prompt_ids: list[int] = field(repr=False)
    token_ids: list[int] = field(repr=False)
    token_logprobs: list[float] = field(repr=False)
    """Each token's own, if `logprobs` or `top_logprobs` was asked for."""
    logprobs: list[list[Logprob]] = field(repr=False)
    """For each token, the `top_logprobs` likeliest."""
    cached_tokens: int = field(repr=False, compare=False)
    """How many of the prompt's tokens were not computed again."""
    timings: Timings = field(repr=False, compare=False)
    schema: Schema[Parsed] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def parsed(self) -> Parsed:
        """An instance of the Pydantic model, or for a JSON Schema what `json.loads` gives."""
        if self.schema is None:
            raise InvalidArgumentError("there is nothing to parse: ask with schema=")
        if self.finish_reason != "stop":
            advice = ": raise max_tokens" if self.finish_reason == "length" else ""
            raise IncompleteAnswerError(
                f"the answer ended with {self.finish_reason!r} before its JSON did{advice}"
            )
        return cast("Parsed", getattr(self.schema, "model_validate_json", json.loads)(self.text))


def read_answer(result: Any, schema: Schema[Parsed]) -> Answer[Parsed]:
    """Copies a vlm_result."""
    tokens, width = result.token_count, result.logprobs_per_token
    likeliest = [Logprob(entry.id, entry.logprob) for entry in result.logprobs[: tokens * width]]
    return Answer(
        text=_c.read_text(result.text, result.text_size),
        finish_reason=cast("FinishReason", _c.FINISH_REASONS[result.finish_reason]),
        reasoning=_c.read_text(result.reasoning, result.reasoning_size),
        tool_calls=[
            ToolCall(_c.to_text(call.id), _c.to_text(call.name), json.loads(call.arguments))
            for call in result.tool_calls[: result.tool_call_count]
        ],
        prompt_ids=result.prompt_ids[: result.prompt_count],
        token_ids=result.token_ids[:tokens],
        token_logprobs=result.token_logprobs[:tokens] if result.token_logprobs else [],
        logprobs=[likeliest[token * width : (token + 1) * width] for token in range(tokens)],
        cached_tokens=result.cached_count,
        timings=Timings(*(getattr(result, timing.name) for timing in fields(Timings))),
        schema=schema,
    )
