"""Tools in the templates that models are published with, against transformers."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

TAGS = (
    r"<[|｜][^<>'\"]+[|｜]>"
    r"|</?(?:tool_call|arg_\w+|think|mm:\w+|minimax:\w+)>|｜DSML｜|\]<\]\w+\[>\["
)
PROPERTIES = {
    "city": {"type": "string", "description": "Such as Zürich"},
    "code": {"type": "string"},
    "days": {"type": "integer"},
    "metric": {"type": "boolean"},
    "hours": {"type": "array", "items": {"type": "number"}},
    "at": {"type": "object", "properties": {"zip": {"type": "string"}}},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Looks.", "parameters": schema}}
    for name, schema in [("forecast", PARAMETERS), ("clock", {"type": "object", "properties": {}})]
]
ARGUMENTS = {"city": 'São "Paulo"\n<b>', "code": "007", "days": 3, "metric": True}
CALLS = [
    {"name": "forecast", "arguments": ARGUMENTS | {"hours": [6, 1.5], "at": {"zip": "123"}}},
    {"name": "clock", "arguments": {}},
]


class Published:
    """A template, with a tokenizer of bytes and of the tags that the template uses."""

    def __init__(self, folder: Path, name: str):
        if "VLM_CHAT_TEMPLATES" not in os.environ:
            pytest.skip("VLM_CHAT_TEMPLATES does not name llama.cpp's models/templates")
        source = (Path(os.environ["VLM_CHAT_TEMPLATES"]) / f"{name}.jinja").read_text()
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        tokenizer = Tokenizer(models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens(["<s>", *sorted(set(re.findall(TAGS, source)))])
        self.reference = PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, bos_token="<s>", chat_template=source
        )
        self.reference.save_pretrained(folder)
        (folder / "config.json").write_text("{}")
        save_file({"unused": np.zeros(1, np.float32)}, folder / "model.safetensors")

    def ids(self, messages, **settings):
        return self.reference.apply_chat_template(messages, **settings)["input_ids"]


def conversation(calls):
    """As transformers takes it, and as the probe does."""
    calls = [call | {"id": f"functions.{call['name']}:{n}"} for n, call in enumerate(calls)]
    wrapped = [{"id": call["id"], "type": "function", "function": call} for call in calls]
    theirs = [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": "", "tool_calls": wrapped},
        *({"role": "tool", "content": '{"mm": 2}', "tool_call_id": call["id"]} for call in calls),
    ]
    ours = [message | {"parts": [message["content"]]} for message in theirs]
    ours[1]["calls"] = calls
    return theirs, ours


WITH_TOOLS = [
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "Qwen3.5-4B",
    "GLM-4.6",
    "GLM-4.7-Flash",
    "MiniMax-M2",
    "MiniMax-M3",
    "deepseek-ai-DeepSeek-V3.2",
    "moonshotai-Kimi-K2",
    "meta-llama-Llama-3.1-8B-Instruct",
]
WITH_CALLS_ONLY = ["deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", "deepseek-ai-DeepSeek-V3.1"]


@pytest.mark.parametrize("name", WITH_TOOLS + WITH_CALLS_ONLY)
def test_a_template_takes_tools_and_its_calls_are_read_back(probe, tmp_path, name):
    published = Published(tmp_path, name)
    calls = CALLS[:1] if "Llama" in name else CALLS
    theirs, ours = conversation(calls)
    asked, answered = (published.ids(theirs[:count], tools=TOOLS) for count in (1, 2))
    reply = answered[len(asked) :]
    if "Llama" in name:  # Its call is the whole answer, without the turn's header and end
        reply = reply[reply.index(published.reference.convert_tokens_to_ids("{")) : -1]
    requests = [{"chat": ours}, {"reply": reply}]
    prompt, (_, *found) = probe([request | {"tools": TOOLS} for request in requests], tmp_path)

    if name in WITH_TOOLS:
        assert prompt == published.ids(theirs, tools=TOOLS, add_generation_prompt=True)
    else:
        assert "no place for tools" in prompt["error"]
    assert json.dumps(found) == json.dumps(calls)


@pytest.mark.parametrize("name", WITH_TOOLS)
def test_a_message_is_continued(probe, tmp_path, name):
    published = Published(tmp_path, name)
    theirs = [{"role": "user", "content": "Rain?"}, {"role": "assistant", "content": "It is "}]
    ours = [{"role": message["role"], "parts": [message["content"]]} for message in theirs]
    expected = published.ids(theirs, continue_final_message=True)
    assert probe([{"chat": ours, "continues": True}], tmp_path) == [expected]
