import itertools
import json
import logging
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pydantic
import pytest
import vlm
from cli.harness import picture
from python.questions import ENDLESS, SHORT, SHORT_FLAGS, as_json
from tokenizers import Tokenizer


@pytest.mark.parametrize(
    ("load", "options"),
    [
        ({}, {}),
        ({}, {"system": "Sé brève.", "max_slices": 1}),
        ({}, {"temperature": 1.5, "top_k": 50, "top_p": 0.9, "min_p": 0.01, "seed": 2**40}),
        ({}, {"repeat_penalty": 0.2}),
        ({}, {"raw": True}),
        ({"precision": "exact", "vision_blocks": 1}, {}),
        ({"cache_format": "int8-hadamard", "draft": "off"}, {}),
    ],
)
def test_the_answer_is_that_of_vlm_run(tiny_vlm, vlm_run, photo, load, options):
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in (load | options).items()
    ]
    expected = vlm_run.json("-m", tiny_vlm, "-p", "什么?", "--image", photo, *SHORT_FLAGS, *flags)
    with vlm.Model(tiny_vlm, threads=1, **load) as model:
        answer = model.ask("什么?", photo, **SHORT, **options)
    assert as_json(answer).items() <= expected.items()
    assert str(answer) == expected["text"]
    assert model.info.isa == expected["isa"]


def test_stops_biases_and_penalties(model):
    plain = model.ask("Hi", **SHORT)
    assert plain.token_logprobs == [step[0].logprob for step in plain.logprobs]
    token = plain.token_ids[0]
    assert token not in model.ask("Hi", **SHORT, logit_bias={token: -100}).token_ids
    assert model.ask("Hi", **SHORT, frequency_penalty=-2, presence_penalty=-2) != plain

    letter = 64  # "a"
    assert model.ask("Hi", **SHORT, logit_bias={letter: 100}).text == "a" * 8
    for stop in ["aaa", ["b", "aaa"]]:
        stopped = model.ask("Hi", **SHORT, logit_bias={letter: 100}, stop=stop)
        assert (stopped.finish_reason, stopped.token_ids) == ("stop", [letter] * 3)


def test_a_stream_gives_the_answer_in_pieces(model, photo):
    stream = model.stream("Hi", photo, **SHORT)
    pieces = list(stream)
    assert len(pieces) > 1
    assert "".join(pieces) == stream.answer.text
    assert stream.answer == model.ask("Hi", photo, **SHORT)
    assert pickle.loads(pickle.dumps(stream.answer)) == stream.answer


def test_progress_comes_in_order_on_the_asking_thread(model):
    seen, threads = [], set()

    def note(progress):
        seen.append(progress)
        threads.add(threading.current_thread())

    model.clear_caches()
    answer = model.ask("Hi", picture(2), on_progress=note, **SHORT)
    phases = [phase for phase, _ in itertools.groupby(progress.phase for progress in seen)]
    assert phases == ["image_decode", "encode", "prefill", "generate"]
    assert ("prefill", len(answer.prompt_ids), len(answer.prompt_ids)) in seen
    assert seen[-1] == vlm.Progress("generate", done=8, total=8)
    assert threads == {threading.current_thread()}


def test_threads_get_the_answers_that_they_would_get_alone(model):
    def ask(seed):
        return model.ask("Hi", picture(seed), **SHORT)

    with ThreadPoolExecutor(12) as threads:
        together = list(threads.map(ask, range(12)))
    model.clear_caches()
    assert together == [ask(seed) for seed in range(12)]
    assert len({tuple(answer.token_logprobs) for answer in together}) == 12


def test_a_question_is_answered_while_another_thread_waits_for_its_own(model):
    started, finished = threading.Event(), threading.Event()

    def watch(_):
        started.set()
        if finished.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(1) as threads:
        endless = threads.submit(model.ask, "Hi", on_progress=watch, **ENDLESS)
        started.wait()
        assert model.ask("Hello", **SHORT).finish_reason == "length"
        finished.set()
        assert isinstance(endless.exception(), InterruptedError)


def test_a_chat_remembers_and_reuses_its_turns(model, photo):
    chat = model.chat(system="Be brief.", **SHORT)
    first = chat.ask("What?", photo)
    turns = [
        vlm.Message("system", "Be brief."),
        vlm.Message("user", "What?", [photo.read_bytes()]),
        vlm.Message("assistant", first.text.strip()),
        vlm.Message("user", "Why?"),
    ]
    photo.unlink()
    second = chat.stream("Why?", max_tokens=5).answer
    assert second.prompt_ids == model.ask(turns, **SHORT).prompt_ids
    assert len(second.token_ids) == 5
    assert second.cached_tokens > len(first.prompt_ids) / 2
    assert [message.role for message in chat.messages] == ["user", "assistant"] * 2


def test_a_chat_keeps_a_stopped_turn_and_forgets_a_failed_or_abandoned_one(model):
    chat = model.chat(**ENDLESS, logit_bias={64: 100})
    with pytest.raises(vlm.InvalidArgumentError):
        chat.ask("Hi", top_p=7)
    abandoned = chat.stream("Hi")
    for _ in abandoned:
        break
    assert abandoned.answer.finish_reason == "cancelled"
    assert chat.messages == []

    stopped = chat.stream("Hi")
    for _ in stopped:
        stopped.cancel()
    assert [message.text for message in chat.messages] == ["Hi", stopped.answer.text]


def test_reasoning_is_kept_apart(with_template):
    model = with_template(
        "{% for m in messages %}{{ m.reasoning_content }}{{ m.content }}{% endfor %}"
        "<think>{{ '</think>' if enable_thinking is false }}",
        "<think>",
        "</think>",
    )
    thoughts = []
    chat = model.chat(max_tokens=8, logit_bias={64: 100})
    answer = chat.ask("Hi", thinking=True, reasoning_budget=3, on_reasoning=thoughts.append)
    assert ("".join(thoughts), answer.reasoning, answer.text) == ("aaa", "aaa", "aaaa")
    assert chat.messages[-1].reasoning == "aaa"
    assert chat.ask("Hi", thinking=False).text == "a" * 8


class Pet(pydantic.BaseModel):
    kind: Literal["cat", "dog"]
    asleep: bool


def test_a_schema_gives_a_parsed_answer(model, photo):
    pet = model.ask("What?", photo, schema=Pet).parsed
    assert isinstance(pet, Pet)
    assert model.ask("What?", photo, schema=Pet.model_json_schema()).parsed == pet.model_dump()
    with pytest.raises(vlm.IncompleteAnswerError, match="raise max_tokens"):
        _ = model.ask("What?", schema=Pet, max_tokens=3).parsed
    with pytest.raises(vlm.InvalidArgumentError, match="schema="):
        _ = model.ask("What?", **SHORT).parsed


def test_a_tool_is_called_and_answered(with_template):
    model = with_template(
        "{{ tools | tojson }}{% for m in messages %}{{ m.role }}: {{ m.tool_call_id }}"
        "{{ m.content }}{% for call in m.tool_calls %}<tool_call>\n"
        '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
        "\n</tool_call>{% endfor %}<end_of_utterance>{% endfor %}"
        "{{ 'assistant: ' if add_generation_prompt }}",
        "<tool_call>",
        "</tool_call>",
    )
    function = {"name": "feed", "parameters": Pet.model_json_schema()}
    chat = model.chat(tools=[{"type": "function", "function": function}])
    answer = chat.ask("Hi", tool_choice="required")
    [call] = answer.tool_calls
    assert (answer.finish_reason, call.name) == ("tool_calls", "feed")
    Pet(**call.arguments)
    assert chat.messages[-1].tool_calls == [call]

    result = [vlm.Message("tool", "fed", tool_call_id=call.id)]
    reply = chat.ask(result, tool_choice="none", **SHORT)
    tokenizer = Tokenizer.from_file(str(model.info.path / "tokenizer.json"))
    prompt = tokenizer.decode(reply.prompt_ids)
    assert json.dumps({"name": "feed", "arguments": call.arguments}) in prompt
    assert f"tool: {call.id}fed" in prompt


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (["Hi"], {"temp": 1}, TypeError, "'temp' is not an option.*temperature"),
        (["Hi"], {"max_tokens": 2.5}, TypeError, "max_tokens cannot be a float"),
        (["Hi"], {"max_tokens": 2**32 + 1}, ValueError, "max_tokens cannot be 4294967297"),
        (["Hi"], {"seed": -1}, ValueError, "seed cannot be -1"),
        (["Hi"], {"ignore_eos": "no"}, ValueError, "ignore_eos cannot be 'no'"),
        (["Hi"], {"thinking": "off"}, ValueError, "thinking must be one of"),
        (["Hi"], {"logit_bias": {2**32: 1}}, ValueError, "cannot be 4294967296"),
        (["Hi"], {"stop": "a\0b"}, ValueError, "zero character"),
        (["Hi"], {"top_p": 7}, vlm.InvalidArgumentError, "top.p"),
        (["Hi"], {"schema": int}, TypeError, "Pydantic"),
        (["\ud800"], {}, UnicodeEncodeError, "surrogate"),
        ([picture(1), "Hi"], {}, TypeError, "the prompt comes before the images"),
        ([[{"role": "user"}]], {}, TypeError, "vlm.Message"),
        ([[vlm.Message("user", "Hi", "a.png")]], {}, TypeError, "images are a list"),
        ([[vlm.Message("user", "Hi")], picture(1)], {}, ValueError, "in its message"),
    ],
)
def test_a_bad_question_is_an_exception(model, arguments, options, error, message):
    with pytest.raises(error, match=message):
        model.ask(*arguments, **options)


def test_the_librarys_errors_have_their_own_classes(tiny_text, tmp_path, photo):
    (tmp_path / "model.gguf").write_bytes(b"not a model" * 9)
    with pytest.raises(vlm.BadModelError, match=r"model\.gguf"):
        vlm.Model(tmp_path / "model.gguf")
    with pytest.raises(vlm.FileError, match="missing"):
        vlm.Model(tmp_path / "missing")
    with pytest.raises(vlm.InvalidArgumentError, match="precision must be one of"):
        vlm.Model(tiny_text, precision="high")
    with pytest.raises(vlm.UnsupportedError):
        vlm.Model(tiny_text, require_vision=True)

    model = vlm.Model(tiny_text, threads=1, context=100)
    with pytest.raises(vlm.LimitExceededError, match="the context holds 100"):
        model.ask("x" * 100)
    with pytest.raises(vlm.Error) as caught:
        list(model.stream("Hi", photo))
    assert str(caught.value) == model.info.why_no_vision
    assert len(model.ask("Hi", **SHORT).token_ids) == 8


def test_warnings_go_to_logging(tiny_text, caplog):
    vlm.Model(tiny_text, threads=1, context=10_000).close()
    [(name, level, message)] = caplog.record_tuples
    assert (name, level) == ("vlm", logging.WARNING)
    assert "made for 8192 tokens" in message
