"""What the openai client and curl get, compared with vlm-run."""

import json
import re
import shutil
import subprocess
from typing import Literal

import pydantic
import pytest
from cli.serve.serving import CHAT, HELLO, TEXT, about, data_uri, png
from cli.test_thinking import SWITCH, TEMPLATE


def ask(client, messages=HELLO, **fields):
    return client.chat.completions.create(model="any", messages=messages, **fields)


def deltas(chunks) -> list:
    return [choice.delta for chunk in chunks for choice in chunk.choices]


def test_a_picture_gets_the_answer_of_vlm_run(client, vlm, photo):
    expected = vlm("--image", photo, "--system", "Be brief.", "-p", "Hi").answer()
    messages = [{"role": "developer", "content": "Be brief."}, *about(data_uri(photo.read_bytes()))]
    reply = ask(client, messages)
    (choice,) = reply.choices
    assert (reply.object, reply.model, choice.message.role) == (
        "chat.completion",
        "tiny",
        "assistant",
    )
    assert (choice.message.content, choice.finish_reason) == (expected["text"], "length")
    prompt = len(expected["prompt_ids"])
    usage = reply.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        prompt,
        8,
        prompt + 8,
    )
    assert usage.prompt_tokens_details.cached_tokens < 10
    assert reply.timings["predicted_n"] == 8
    assert reply.timings["encode_ms"] > 0

    again = ask(client, messages)
    assert again.choices == reply.choices
    assert again.id != reply.id
    assert again.usage.prompt_tokens_details.cached_tokens == again.timings["cache_n"] > prompt / 2


def test_a_stream_adds_up_to_the_whole_answer(client):
    fields = {"max_completion_tokens": 200, "temperature": 2, "seed": 1}
    whole = ask(client, **fields)
    *chunks, last = ask(client, **fields, stream=True, stream_options={"include_usage": True})
    assert {(chunk.id, chunk.object) for chunk in chunks} == {(last.id, "chat.completion.chunk")}
    assert deltas(chunks)[0].role == "assistant"
    assert "".join(d.content or "" for d in deltas(chunks)) == whole.choices[0].message.content
    reasons = [chunk.choices[0].finish_reason for chunk in chunks]
    assert reasons == [None] * (len(chunks) - 1) + ["length"]
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)


@pytest.mark.parametrize(
    ("field", "flag", "value"),
    [
        ("top_k", "--top-k", 2),
        ("top_p", "--top-p", 0.2),
        ("min_p", "--min-p", 0.7),
        ("repetition_penalty", "--repeat-penalty", 5),
        ("presence_penalty", "--presence-penalty", -2),
        ("frequency_penalty", "--frequency-penalty", -2),
        ("seed", "--seed", 2**64 - 2),
    ],
)
def test_sampling_fields_act_as_their_flags_do(server, vlm, field, flag, value):
    fields = {"max_tokens": 60, "temperature": 1, "seed": 3}
    expected = vlm("-p", "Hi", "-n", 60, "--temp", 1, "--seed", 3, flag, value).answer()["text"]
    assert server.chat(**fields | {field: value}).text() == expected != server.chat(**fields).text()


def test_without_a_seed_answers_differ(server):
    seeds = [None, None, -1, -1]
    assert len({server.chat(temperature=5, max_tokens=30, seed=s).text() for s in seeds}) == 4


def test_logit_bias_forces_a_token(server, vlm):
    (token,) = vlm("--raw", "-p", "x").answer()["prompt_ids"]
    assert server.chat(logit_bias={token: 100}).text() == "x" * 8


def test_several_choices_take_successive_seeds(server, client):
    alone = [server.chat(temperature=2, seed=seed).json() for seed in (5, 6, 7)]
    texts = [reply["choices"][0]["message"]["content"] for reply in alone]
    reply = ask(client, n=3, temperature=2, seed=5)
    assert [(c.index, c.message.content) for c in reply.choices] == list(enumerate(texts))
    assert reply.usage.total_tokens == alone[0]["usage"]["prompt_tokens"] + 24
    streamed = [""] * 3
    for chunk in ask(client, n=3, temperature=2, seed=5, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == texts


def test_logprobs_are_those_of_vlm_run(client, vlm):
    expected = vlm("-p", "Hi", "--top-logprobs", 3).answer()["logprobs"]
    (choice,) = ask(client, logprobs=True, top_logprobs=3).choices
    tokens = choice.logprobs.content
    assert [[top.logprob for top in token.top_logprobs] for token in tokens] == [
        [entry["logprob"] for entry in step] for step in expected
    ]
    assert all(token.logprob == token.top_logprobs[0].logprob for token in tokens)
    is_control = re.compile("<.+>").fullmatch  # Such a token has no text.
    spelled = b"".join(bytes(token.bytes) for token in tokens if not is_control(token.token))
    assert spelled.decode(errors="replace") == choice.message.content
    chunks = ask(client, logprobs=True, top_logprobs=3, stream=True)
    streamed = [chunk.choices[0].logprobs for chunk in chunks]
    assert [token for part in streamed if part for token in part.content] == tokens


@pytest.mark.parametrize("stream", [False, True])
def test_no_part_of_a_stop_string_is_sent(client, vlm, stream):
    letters = vlm("--raw", "-p", "abcdefg").answer()["prompt_ids"]
    bias = dict.fromkeys(letters, 100)
    fields = {"logit_bias": bias, "temperature": 3, "seed": 1, "max_tokens": 40, "logprobs": True}
    text = ask(client, **fields).choices[0].message.content
    stop = text[20:24]
    reply = ask(client, **fields, stop=["never", stop], stream=stream)
    choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    sent = "".join((c.delta if stream else c.message).content or "" for c in choices)
    scored = "".join(token.token for c in choices if c.logprobs for token in c.logprobs.content)
    assert sent == scored == text[: text.index(stop)]
    assert choices[-1].finish_reason == "stop"


def test_an_answer_can_be_continued(server):
    begun = [*HELLO, {"role": "assistant", "content": "Well"}]
    continued = server.chat(begun, continue_final_message=True, add_generation_prompt=False).json()
    assert continued["usage"]["prompt_tokens"] < server.chat(begun).json()["usage"]["prompt_tokens"]


def test_low_detail_is_one_slice(server, vlm, photo):
    expected = vlm("--image", photo, "-p", "Hi", "--max-slices", 1).answer()
    url = data_uri(photo.read_bytes())
    for reply in server.chat(about(url, detail="low")), server.chat(about(url), max_slices=1):
        assert reply.json()["usage"]["prompt_tokens"] == len(expected["prompt_ids"])
    assert server.chat(about(url, detail="high")).text() == server.chat(about(url)).text()


def test_what_clients_send_along_changes_nothing(server, client):
    extras = {"user": "u", "store": False, "best_of": 1, "typical_p": 1.0, "tools": [], "stop": ""}
    assert server.chat(**extras, audio=None, n=1.0).text() == server.chat().text()
    message = ask(client).choices[0].message
    plain = {"role": "assistant", "content": message.content}
    sent_back = server.chat([*HELLO, message.model_dump(), *HELLO])
    assert sent_back.text() == server.chat([*HELLO, plain, *HELLO]).text()
    with_mark = b"\xef\xbb\xbf" + json.dumps({"messages": HELLO}).encode()
    assert server.request(CHAT, with_mark).text() == message.content


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_text_completions_take_text_ids_and_lists(client, vlm):
    first, second = (vlm("--raw", "-p", text).answer() for text in ("<|im_start|>the", "is"))

    def complete(prompt, **fields):
        return client.completions.create(model="any", prompt=prompt, **fields)

    for prompts in ["<|im_start|>the", "is"], [first["prompt_ids"], second["prompt_ids"]]:
        assert [c.text for c in complete(prompts).choices] == [first["text"], second["text"]]
        assert complete(prompts[1], echo=True).choices[0].text == "is" + second["text"]
        chunks = complete(prompts[0], stream=True)
        assert "".join(chunk.choices[0].text for chunk in chunks) == first["text"]

    bias = {second["prompt_ids"][0]: 100}
    logprobs = complete("the", logprobs=2, logit_bias=bias, max_tokens=3).choices[0].logprobs
    assert (logprobs.tokens, logprobs.text_offset) == (["is"] * 3, [0, 2, 4])
    assert [top["is"] for top in logprobs.top_logprobs] == logprobs.token_logprobs


class Animal(pydantic.BaseModel):
    kind: Literal["cat", "dog"]
    asleep: bool


def test_response_format_binds_the_answer(server, client):
    fields = {"max_tokens": 500, "extra_body": {"ignore_eos": False}}
    reply = client.chat.completions.parse(
        model="any", messages=HELLO, response_format=Animal, **fields
    )
    assert list(json.loads(reply.choices[0].message.content)) == ["kind", "asleep"]
    assert isinstance(reply.choices[0].message.parsed, Animal)
    any_object = server.chat(response_format={"type": "json_object"}, ignore_eos=False)
    assert any_object.text().lstrip().startswith("{")


@pytest.fixture
def thinker(serve, tiny_vlm, tmp_path):
    model = shutil.copytree(tiny_vlm, tmp_path / "model")
    for path in model.glob("tokenizer*.json"):
        text = path.read_text().replace("<row_6_col_5>", "<think>")
        path.write_text(text.replace("<row_6_col_6>", "</think>"))
    (model / "chat_template.jinja").write_text(TEMPLATE + SWITCH)
    return serve("-m", model, "-n", 24, "--reasoning-budget", 8)


def test_reasoning_is_kept_apart(thinker):
    client = thinker.client()
    reply = ask(client)
    message = reply.choices[0].message
    assert 0 < reply.usage.completion_tokens_details.reasoning_tokens < 24
    pieces = deltas(ask(client, stream=True))
    assert "".join(getattr(d, "reasoning_content", "") for d in pieces) == message.reasoning_content
    assert "".join(d.content or "" for d in pieces) == message.content != ""
    assert "it remembers" in thinker.chat([*HELLO, message.model_dump(), *HELLO]).error()
    assert "choose low, high or max" in thinker.chat(reasoning_effort="medium").error()


def test_with_thinking_off_the_answer_is_the_content(thinker):
    for off in [
        {"reasoning_effort": "none"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"reasoning_budget": 0},
    ]:
        message = thinker.chat(**off).json()["choices"][0]["message"]
        assert message["content"]
        assert "reasoning_content" not in message


def test_a_schema_leaves_the_thinking_free(thinker):
    schema = {"type": "json_schema", "json_schema": {"schema": Animal.model_json_schema()}}
    free = thinker.chat().json()["choices"][0]["message"]
    reply = thinker.chat(response_format=schema, max_tokens=500, ignore_eos=False)
    Animal.model_validate_json(reply.text())
    assert reply.json()["choices"][0]["message"]["reasoning_content"] == free["reasoning_content"]


def test_the_model_is_listed(server, client):
    (model,) = client.models.list()
    assert (model.id, model.max_model_len, model.vision) == ("tiny", 1_000_000, True)
    assert client.models.retrieve("owner/name") == model
    assert server.request("/health").json() == {"status": "ok"}


def test_metrics_count_what_was_answered(serve):
    server = serve()
    usages = [server.chat(about(data_uri(png(1)))).json()["usage"] for _ in range(2)]
    server.chat(top_p=7).error()
    cached = usages[1]["prompt_tokens_details"]["cached_tokens"]
    assert server.metric("prompt_tokens_total") == 2 * usages[0]["prompt_tokens"]
    assert server.metric("cached_tokens_total") == cached > 0
    assert server.metric("generated_tokens_total") == 16
    assert server.metric("answers_total", finish_reason="length") == 2
    assert server.metric("responses_total", status="400") == 1
    assert server.metric("first_token_seconds_bucket", le="300") == 2
    assert server.metric("cache_bytes") > 0


def test_curl_streams(server):
    body = json.dumps({"prompt": "Hi", "stream": True})
    command = ["curl", "-sSN", "--fail", "--noproxy", "*", server.url + TEXT, "-d", "@-"]
    for more in (
        [],
        ["--http1.0"],
        ["-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue"],
    ):
        output = subprocess.check_output(command + more, input=body.encode())
        *events, done, rest = output.split(b"\n\n")
        assert (done, rest) == (b"data: [DONE]", b"")
        texts = [
            json.loads(event.removeprefix(b"data: "))["choices"][0]["text"] for event in events
        ]
        assert "".join(texts) == server.request(TEXT, {"prompt": "Hi"}).json()["choices"][0]["text"]
