import json

import openai
import pytest
from cli.serve.serving import CHAT, HELLO, TEXT, about, data_uri, png

IMAGE = data_uri(png(1))
BAD_FIELDS = [
    ({"messages": None}, "messages is missing"),
    ({"messages": []}, "messages is empty"),
    ({"messages": ["Hi"]}, 'messages[0] must be an object, not "Hi"'),
    ({"messages": [{"content": "Hi"}]}, "messages[0].role is missing"),
    ({"messages": [{"role": "robot", "content": "Hi"}]}, "messages[0].role must be"),
    ({"messages": [{"role": "user"}]}, "messages[0].content must be"),
    ({"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, 'not "input_audio"'),
    ({"messages": [HELLO[0] | {"images": [IMAGE]}]}, "messages[0].images is not supported"),
    ({"messages": about("data:image/png,abc")}, "image_url.url lacks ';base64,'"),
    ({"messages": about("data:image/png;base64,ab!d")}, "not valid base64"),
    ({"messages": about("cat.jpg")}, "is no image"),
    ({"messages": about(data_uri(b"%PDF-1.4 and so on"))}, "PDF"),
    ({"messages": about(data_uri(png(2)[:-40]))}, "PNG"),
    ({"messages": about(IMAGE, detail="huge")}, "detail must be"),
    ({"messages": about(IMAGE, detail="low") + about(IMAGE)}, "low for all"),
    ({"temperature": "hot"}, 'temperature must be a number from 0 to 100, not "hot"'),
    ({"top_p": 1e300}, "top_p must be"),
    ({"max_tokens": 0}, "max_tokens must be"),
    ({"max_tokens": 2**32 + 1}, "max_tokens must be"),
    ({"max_tokens": 1.5}, "max_tokens must be a whole number"),
    ({"seed": 2**64}, "seed must be"),
    ({"n": 73}, "raise --max-queue"),
    ({"stop": [1]}, "stop[0] must be a string"),
    ({"stop": "a\0b"}, "U+0000"),
    ({"stop": ["a"] * 65}, "more than 64"),
    ({"logit_bias": {"cat": 1}}, "logit_bias.cat is not a token's id"),
    ({"logit_bias": {"99999": 1}}, "99999"),
    ({"top_logprobs": 2}, "needs logprobs"),
    ({"logprobs": True, "top_logprobs": 21}, "from 0 to 20"),
    ({"response_format": {"type": "xml"}}, "response_format.type must be"),
    ({"response_format": {"type": "json_schema"}}, "response_format.json_schema is missing"),
    ({"response_format": {"type": "text", "schema": {}}}, "does not go with"),
    ({"tool_choice": "required"}, "needs tools"),
    ({"chat_template_kwargs": {"style": 1}}, "chat_template_kwargs.style is not supported"),
    ({"reasoning_effort": "none", "chat_template_kwargs": {"thinking": True}}, "contradicts"),
    ({"add_generation_prompt": False}, "continue_final_message"),
    ({"grammar": "root ::= 'a'"}, "grammar is not supported"),
    ({"max_token": 5}, "max_token is not supported"),
]
BAD_BODIES = [
    (b"", "not JSON"),
    (b'{"messages": [', "not JSON"),
    (b'{"messages": "\xff"}', "UTF-8"),
    (b'{"messages": "\\ud83d"}', "surrogate"),
    (b'{"top_p": 1e999}', "overflow"),
    (b"[]", "must be a JSON object"),
    (b'{"n": 1, "n": 2}', "'n' twice"),
    (b"[" * 100_000, "nested more than 128"),
    (b"[" + b"0," * 250_000 + b"0]", "more than 250000 values"),
    (json.dumps(dict.fromkeys(range(200_000))).encode(), "messages is missing"),
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("fields", "cause"), BAD_FIELDS, ids=[cause for _, cause in BAD_FIELDS])
def test_a_bad_field_gets_400_and_its_cause(server, fields, cause, stream):
    assert cause in server.chat(**fields, stream=stream).error()


@pytest.mark.parametrize(("body", "cause"), BAD_BODIES, ids=[cause for _, cause in BAD_BODIES])
def test_a_bad_body_gets_400_and_its_cause(server, body, cause):
    assert cause in server.request(CHAT, body).error()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "prompt is missing"),
        ({"prompt": []}, "prompt is empty"),
        ({"prompt": ["a", 1]}, "prompt[1] must be a string"),
        ({"prompt": [[1], [99999]], "echo": True}, "99999"),
        ({"prompt": "a", "echo": True, "logprobs": 1}, "not scored"),
        ({"prompt": "a", "suffix": "b"}, "suffix is not supported"),
        ({"prompt": "a", "messages": HELLO}, "messages is not supported"),
    ],
)
def test_a_bad_text_completion_gets_400(server, fields, cause, stream):
    assert cause in server.request(TEXT, fields | {"stream": stream}).error()


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places_in(inner, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def test_no_value_in_any_place_gets_500(server):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    body = {
        "messages": [*about(IMAGE, detail="low"), {"role": "assistant", "tool_calls": [call]}],
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "string"}}},
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "chat_template_kwargs": {"enable_thinking": False},
        "stream_options": {"include_usage": True},
        "logit_bias": {"1": 1},
        "stop": ["a"],
        "seed": 1,
    }
    for path in places_in(body):
        for value in None, True, -1, 1e30, "", "\0", [], [[]], {}:
            reply = server.request(CHAT, json.dumps(replaced(body, path, value)))
            assert reply.status == 200 or reply.error(), (path, value)


def test_the_client_sees_which_field_is_at_fault(client):
    with pytest.raises(openai.BadRequestError) as raised:
        client.chat.completions.create(model="any", messages=HELLO, top_p=2, stream=True)
    assert (raised.value.param, raised.value.type) == ("top_p", "invalid_request_error")


def test_a_prompt_is_never_cut_to_fit(serve, vlm, photo):
    server = serve("-c", 64)
    needed = len(vlm("--image", photo, "-p", "x" * 100).answer()["prompt_ids"])
    for stream in False, True:
        message = server.chat(about(IMAGE, "x" * 100), stream=stream).error()
        assert f"the prompt has {needed} tokens" in message
        assert "holds 64" in message
    assert server.metric("cache_bytes") == 0
    reply = server.chat(max_tokens=1000).json()
    assert (reply["choices"][0]["finish_reason"], reply["usage"]["total_tokens"]) == ("length", 64)


def test_a_model_without_vision_refuses_images_and_lives(serve, tiny_text):
    server = serve("-m", tiny_text)
    reason = server.chat(about(IMAGE), stream=True).error()
    assert f"images will be refused: {reason}" in server.log
    assert server.chat().text()
    assert server.request("/v1/models").json()["data"][0]["id"] == tiny_text.name


def test_other_paths_and_methods_are_named(server):
    assert "there is no /v1/embeddings" in server.request("/v1/embeddings", b"{}").error(404)
    wrong = server.request(CHAT)
    assert ("takes POST" in wrong.error(405), wrong.headers["Allow"]) == (True, "POST")
    assert server.request("/health", method="HEAD").status == 200


def test_a_body_past_the_limit_gets_413_however_it_is_sent(serve):
    server = serve("--max-request-size", 1)
    padded = json.dumps({"messages": HELLO}).encode().ljust(1 << 20)
    assert server.request(CHAT, padded).text()
    for body in padded + b" ", padded * 20, iter([padded] * 20):
        assert "--max-request-size" in server.request(CHAT, body).error(413)
    assert "over 1 MiB" in server.request(CHAT, b"", Content_Length=str(1 << 40)).error(413)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--port 70000", 2, "--port takes a whole number"),
        ("--allow-origin app.test", 2, "takes a scheme too"),
        ("--media-path nowhere", 2, "takes a folder"),
        ("--port 0 -m nowhere.gguf", 1, "nowhere.gguf"),
        ("--port {port}", 1, "choose another --host or --port"),
    ],
)
def test_a_bad_start_gets_one_line(server, vlm_serve, flags, status, cause):
    result = vlm_serve(*flags.format(port=server.port).split()).run()
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert result.stderr.startswith("vlm-serve: ")
    assert cause in result.stderr
