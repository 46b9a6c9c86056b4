"""Tool calls as the openai client sees them. The library's tests cover each template's form."""

import json
import shutil

import pytest
from cli.serve.serving import HELLO, TEXT

TEMPLATE = (
    "{% if tools %}Tools: {{ tools | tojson }}\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}"
    "{% for call in m.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CITIES = ["Oslo", "東京"]
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"enum": CITIES}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": PARAMETERS}}
    for name in ("weather", "time")
]
REQUEST = {"model": "any", "tools": TOOLS, "max_tokens": 300, "extra_body": {"ignore_eos": False}}


@pytest.fixture
def caller(serve, tiny_text, tmp_path):
    model = shutil.copytree(tiny_text, tmp_path / "model")
    (model / "chat_template.jinja").write_text(TEMPLATE)
    return serve("-m", model)


@pytest.mark.parametrize("name", ["weather", "time"])
def test_a_call_comes_whole_or_streamed(caller, name):
    completions = caller.client().chat.completions
    choice = {"type": "function", "function": {"name": name}}
    (whole,) = completions.create(**REQUEST, messages=HELLO, tool_choice=choice).choices
    with completions.stream(**REQUEST, messages=HELLO, tool_choice=choice) as stream:
        (streamed,) = stream.get_final_completion().choices
    assert whole.message.content is None
    for each in whole, streamed:
        (call,) = each.message.tool_calls
        assert (each.finish_reason, call.type, call.function.name) == (
            "tool_calls",
            "function",
            name,
        )
        assert json.loads(call.function.arguments)["city"] in CITIES
        assert call.id
        assert not each.message.content


def test_a_call_and_its_result_reach_the_template(caller):
    completions = caller.client().chat.completions
    message = (
        completions.create(**REQUEST, messages=HELLO, tool_choice="required").choices[0].message
    )
    (call,) = message.tool_calls
    messages = [*HELLO, message, {"role": "tool", "tool_call_id": call.id, "content": "Rain"}]
    reply = completions.create(**REQUEST, messages=messages, tool_choice="none")

    written = {"name": call.function.name, "arguments": json.loads(call.function.arguments)}
    prompt = (
        f"Tools: {json.dumps(TOOLS, ensure_ascii=False)}\n<|im_start|>user\nHi<|im_end|>\n"
        f"<|im_start|>assistant\n<tool_call>\n{json.dumps(written, ensure_ascii=False)}\n"
        "</tool_call><|im_end|>\n<|im_start|>tool\nRain<|im_end|>\n<|im_start|>assistant\n"
    )
    spelled = caller.request(TEXT, {"prompt": prompt}).json()
    assert reply.usage.prompt_tokens == spelled["usage"]["prompt_tokens"]
    assert reply.choices[0].message.tool_calls is None


def test_tools_are_refused_where_the_template_would_drop_them(server):
    assert "no place for tools" in server.chat(tools=TOOLS, stream=True).error()
