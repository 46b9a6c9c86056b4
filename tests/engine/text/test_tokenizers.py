"""Token ids and text against `tokenizers`, `tiktoken`, `sentencepiece` and transformers."""

import base64
import io
import json
import os
import random
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import pytest
import sentencepiece as spm
import tiktoken
from safetensors.numpy import save_file
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

CONTROLS = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|endoftext|>", "<image>"]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}"
    "\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n</think>{% endif %}"
)
FRAGMENTS = [
    *["the", " the", "The", " cat", "ing", "HTTPServer", " naïve", "e\u0301", "a\u0323\u0302"],
    *[
        "'s",
        "'LL",
        "'ſ",
        "’d",
        "1",
        "2024",
        "3.14159",
        "²",
        "٣",
        "Ⅷ",
        "!",
        "?!",
        "...",
        "/",
        "<",
        ">",
    ],
    *[
        " ",
        "  ",
        "     ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u00a0",
        "\u0085",
        "\u180e",
        "\u3000",
        "\x1f",
    ],
    *[
        "猫",
        "日本語",
        "한글",
        "\u1112\u1161\u11ab",
        "Привет",
        "हिन्दी",
        "🙂",
        "👩\u200d🔬",
        "▁",
        "\0",
    ],
    *["、", "。", "々", "〆", "〇", "カナ", "ー", "の", "\u9fa6", "A股", "$x", "_id", "€"],
    *["\u212b", "\u0344", "<|im_", "</think>", *CONTROLS],
]
CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD, BLANKS = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "qwen2": [CONTRACTION, LEAD + r"\p{L}+", r"\p{N}", r" ?[^\s\p{L}\p{N}]+[\r\n]*"],
    "qwen35": [CONTRACTION, LEAD + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"],
    "llama-bpe": [CONTRACTION, LEAD + r"\p{L}+", r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*"],
    "tekken": [
        f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*",
        r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*",
    ],
}
DEEPSEEK_PATTERNS = [
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ゠-ヿ]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{BLANKS}",
]
KIMI_UPPER, KIMI_LOWER = (letters[:-1] + r"&&[^\p{Han}]]" for letters in (UPPER, LOWER))
KIMI_PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        f"{LEAD}{KIMI_UPPER}*{KIMI_LOWER}+{CONTRACTION}?",
        f"{LEAD}{KIMI_UPPER}+{KIMI_LOWER}*{CONTRACTION}?",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
        BLANKS,
    ]
)
SPLITS = {
    **{style: ["|".join([*choices, BLANKS])] for style, choices in PATTERNS.items()},
    "glm4": ["|".join([*PATTERNS["llama-bpe"], BLANKS])],
    "deepseek-v3": DEEPSEEK_PATTERNS,
    "kimi-json": [KIMI_PATTERN],
}
WITH_GGUF = [*PATTERNS, "glm4", "deepseek-v3", "gpt-2", "sentencepiece", "smollm2", "smolvlm"]
FOLDER_ONLY = ["metaspace-first", "metaspace-split", "prefix-space", "kimi-json"]


def random_texts(seed, count):
    rng = random.Random(seed)

    def piece():
        if rng.random() < 0.8:
            return rng.choice(FRAGMENTS)
        # The libraries follow different versions of Unicode, so keep to what all of them know.
        character = chr(rng.randrange(rng.choice([0x80, 0x800, 0x30000])))
        return "" if unicodedata.ucd_3_2_0.category(character) in ("Cn", "Cs") else character

    return ["".join(piece() for _ in range(rng.randrange(30))) for _ in range(count)]


def train(pre_tokenizer, alphabet=()):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    corpus = [text.replace("<", "") for text in random_texts(0, 1000)]
    trainer = trainers.BpeTrainer(
        vocab_size=1500, initial_alphabet=list(alphabet), limit_alphabet=300, show_progress=False
    )
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(m) for m in model["merges"]]


def byte_level(style):
    splitter = pre.ByteLevel(add_prefix_space=style == "prefix-space")
    if style in SPLITS:
        splits = [pre.Split(Regex(pattern), "isolated") for pattern in SPLITS[style]]
        splitter = pre.Sequence([*splits, pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    # Trained on whole texts, tokens cross the borders of words, so a wrong split shows.
    pieces, merges = train(pre.ByteLevel(False, use_regex=False), pre.ByteLevel.alphabet())
    whole_words = style in ("llama-bpe", "glm4", "tekken")
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    kept = merges[:100] if whole_words else merges
    tokenizer = Tokenizer(models.BPE(vocabulary, kept, ignore_merges=whole_words))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    if style.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def sentencepiece(style):
    trained, _ = train(pre.Metaspace(split=style == "metaspace-first"))
    pieces = [*CONTROLS[:3], *(f"<0x{byte:02X}>" for byte in range(256)), *trained]
    ids = {piece: id for id, piece in enumerate(pieces)}
    cuts = [(piece[:at], piece[at:]) for piece in trained for at in range(len(piece) - 1, 0, -1)]
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    if style == "sentencepiece":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    elif style == "metaspace-first":
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
        tokenizer.add_special_tokens([AddedToken("<image>", lstrip=True, rstrip=True)])
    else:
        tokenizer.pre_tokenizer = pre.Metaspace()
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def write_folder(folder, style):
    spaced = style.startswith(("sentencepiece", "metaspace"))
    tokenizer = sentencepiece(style) if spaced else byte_level(style)
    added = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    tokenizer.add_special_tokens([token for token in CONTROLS if token not in added])
    tokenizer.add_tokens([AddedToken("</think>", normalized=not spaced)])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"bos_token": "<s>", "eos_token": {"content": "<|im_end|>"}, "chat_template": TEMPLATE}
    return finish_folder(folder, config)


def finish_folder(folder, config):
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "config.json").write_text("{}")
    save_file({"unused": np.zeros(1, np.float32)}, folder / "model.safetensors")
    return folder


def write_gguf(path, reference, pre_name):
    """As converters do, and with token 0 flagged as control padding, as in MiniCPM-V's file."""
    tokenizer = reference.backend_tokenizer
    tokens = [tokenizer.id_to_token(id) for id in range(tokenizer.get_vocab_size())]
    types = [gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (len(tokens) - 1)
    for id, token in tokenizer.get_added_tokens_decoder().items():
        types[id] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    writer = gguf.GGUFWriter(path, "llama")
    if pre_name == "sentencepiece":
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(id) for id in range(len(tokens))])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pre_name)
        merges = json.loads(tokenizer.to_str())["model"]["merges"]
        writer.add_token_merges([" ".join(merge) for merge in merges])
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(reference.bos_token_id)
    writer.add_eos_token_id(reference.eos_token_id)
    writer.add_pad_token_id(0)
    return finish_gguf(writer, path, reference.chat_template)


def finish_gguf(writer, path, template=TEMPLATE):
    writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@dataclass
class Case:
    path: Path
    reference: PreTrainedTokenizerFast

    def encode(self, text):
        return self.reference.backend_tokenizer.encode(text, add_special_tokens=False).ids


def folder_case(folder):
    """Built on tokenizer.json as it is: transformers' own classes rebuild parts of it."""
    config = json.loads((folder / "tokenizer_config.json").read_text())
    eos = config["eos_token"]
    reference = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        bos_token=config["bos_token"],
        eos_token=eos if isinstance(eos, str) else eos["content"],
        chat_template=config["chat_template"],
    )
    return Case(folder, reference)


@pytest.fixture(
    scope="module", params=[*WITH_GGUF, *FOLDER_ONLY, *(f"{style}.gguf" for style in WITH_GGUF)]
)
def case(request, tmp_path_factory):
    style = request.param.removesuffix(".gguf")
    folder = tmp_path_factory.mktemp("tokenizer")
    is_real = style.startswith("smol")
    case = folder_case(request.getfixturevalue(style) if is_real else write_folder(folder, style))
    if request.param.endswith(".gguf"):
        case.path = write_gguf(folder / "m.gguf", case.reference, "smollm" if is_real else style)
    return case


@pytest.fixture
def qwen(tmp_path):
    return folder_case(write_folder(tmp_path, "qwen2"))


def chat(*contents):
    roles = ["user", "assistant"]
    return {"chat": [{"role": roles[i % 2], "parts": [text]} for i, text in enumerate(contents)]}


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def split_of(tokenizer):
    return tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]


def test_raw_ids(probe, case):
    texts = [*random_texts(1, 400), "Hi!", "ab" * 5000, " " * 5000 + "a", "\n \n" * 3000]
    ours = probe([{"raw": text} for text in texts], case.path)
    for text, ids in zip(texts, ours, strict=True):
        assert ids == case.encode(text), repr(text)


def test_decoded_text(probe, case):
    tokenizer = case.reference.backend_tokenizer
    sequences = [case.encode(text) for text in ["Hi!", *random_texts(2, 200)]]
    if isinstance(tokenizer.decoder, decoders.ByteLevel):
        rng = random.Random(2)
        sequences += [rng.choices(range(400), k=20) for _ in range(200)]  # Broken characters.
    ours = probe([{"decode": ids} for ids in sequences], case.path)
    assert ours == tokenizer.decode_batch(sequences, skip_special_tokens=True)


def test_chat_ids(probe, case):
    texts = [text.replace("<", "") for text in random_texts(3, 90)]
    requests = [chat(*texts[at : at + 3]) for at in range(0, len(texts), 3)]
    for request, ids in zip(requests, probe(requests, case.path), strict=True):
        messages = [{"role": m["role"], "content": m["parts"][0]} for m in request["chat"]]
        expected = case.reference.apply_chat_template(messages, add_generation_prompt=True)
        assert ids == expected["input_ids"]


def test_quoted_tokens_stay_text(probe, case):
    added = case.reference.added_tokens_decoder
    quote = "".join(token.content for token in added.values())
    plain, quoting = probe([chat("Hi"), chat(quote)], case.path)
    assert [id for id in quoting if id in added] == [id for id in plain if id in added]
    assert quote in case.reference.decode(quoting)


def test_smolvlm_images_take_the_templates_places(probe, smolvlm):
    case = folder_case(smolvlm)
    first, second = "<global-img><image>\n", "\n<row_1_col_1><image><image>"
    parts = [{"image": first}, {"image": second}, "Compare them."]
    request = {"chat": [{"role": "user", "parts": parts}], "image_marker": "<image>"}
    prompt = f"<|im_start|>User:{first}{second}Compare them.<end_of_utterance>\nAssistant:"
    assert probe([request], smolvlm) == [case.encode(prompt)]


@pytest.mark.parametrize("unit", ["a", " ", "\n"])
def test_a_megabyte_in_one_word(probe, qwen, unit):
    text = unit * 2**20 + "x"
    assert probe([{"raw": text}], qwen.path) == [qwen.encode(text)]


def test_every_declared_end_token_counts(probe, qwen):
    ids = qwen.reference.convert_tokens_to_ids(["</s>", "<|im_end|>", "<|endoftext|>", "<image>"])
    (qwen.path / "generation_config.json").write_text(json.dumps({"eos_token_id": [ids[2], 7]}))
    config = {"eos_token_id": [ids[0], 2], "text_config": {"eos_token_id": ids[3]}}
    (qwen.path / "config.json").write_text(json.dumps(config))
    assert probe([{"end_tokens": True}], qwen.path) == [[7, *ids]]

    path = write_gguf(qwen.path / "m.gguf", qwen.reference, "qwen2")
    assert probe([{"end_tokens": True}], path) == [ids[1:3]]


def test_which_template_is_used(probe, qwen):
    def prompt():
        return probe([chat("")], qwen.path)[0]

    config = qwen.path / "tokenizer_config.json"
    edit_json(config, lambda c: c.pop("chat_template"))
    assert "no chat template" in prompt()["error"]
    assert "--raw" in prompt()["error"]
    named = [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]
    edit_json(config, lambda c: c.update(chat_template=named))
    assert prompt() == qwen.encode("b")
    (qwen.path / "chat_template.json").write_text('{"chat_template": "c"}')
    assert prompt() == qwen.encode("c")
    (qwen.path / "chat_template.jinja").write_bytes("\ufeffd\r\n".encode())
    assert prompt() == qwen.encode("d")
    (qwen.path / "chat_template.jinja").write_text("{% include 'x' %}")
    assert "include" in prompt()["error"]
    assert probe([{"raw": "e"}], qwen.path) == [qwen.encode("e")]


def test_tokenizer_config_can_add_tokens(probe, qwen):
    id = len(qwen.reference) + 3
    added = {str(id): {"content": "<|new|>", "special": True}}
    edit_json(qwen.path / "tokenizer_config.json", lambda c: c.update(added_tokens_decoder=added))
    assert probe([{"raw": "<|new|>"}, {"decode": [id - 1, id]}], qwen.path) == [[id], ""]


def test_an_unknown_pre_tokenizer_is_named(probe, qwen):
    path = write_gguf(qwen.path / "m.gguf", qwen.reference, "novel-2")
    assert "'novel-2'" in probe([{"raw": ""}], path)[0]["error"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t["model"].update(type="Unigram", vocab=[["a", 0]]), "Unigram"),
        (lambda t: t.update(normalizer={"type": "NFKC"}), "NFKC"),
        (lambda t: t.update(pre_tokenizer={"type": "Whitespace"}), "Whitespace"),
        (lambda t: split_of(t).update(Regex="[a-z&&[^b]]"), "&&"),
        (lambda t: t["model"]["merges"].append(["no such", "token"]), "merge rule"),
        (lambda t: t["model"]["vocab"].update(huge=2**40), str(2**40)),
        (lambda t: t["added_tokens"].append({"id": "x"}), "damaged"),
    ],
)
def test_a_tokenizer_that_we_cannot_follow_is_refused(probe, qwen, change, cause):
    edit_json(qwen.path / "tokenizer.json", change)
    assert cause in probe([{"raw": ""}], qwen.path)[0]["error"]


def test_a_cut_or_missing_tokenizer_is_refused(probe, qwen):
    path = qwen.path / "tokenizer.json"
    whole = path.read_bytes()
    for size in [0, *random.Random(4).sample(range(len(whole)), 20)]:
        path.write_bytes(whole[:size])
        assert "cut short" in probe([{"raw": ""}], qwen.path)[0]["error"]
    path.unlink()
    assert "tokenizer.json is missing" in probe([{"raw": ""}], qwen.path)[0]["error"]


@pytest.fixture(scope="module")
def kimi():
    """Shuffled ranks leave many tokens that only a lookup of the whole word finds."""
    pieces, _ = train(pre.ByteLevel(False, use_regex=False), pre.ByteLevel.alphabet())
    random.Random(5).shuffle(pieces)
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    ranks = {bytes(byte_of[c] for c in piece): id for id, piece in enumerate(pieces)}
    added = {token: id for id, token in enumerate([*CONTROLS, "</think>"], len(pieces))}
    encoding = tiktoken.Encoding(
        "kimi", pat_str=KIMI_PATTERN, mergeable_ranks=ranks, special_tokens=added
    )
    return encoding, pieces, added


def write_tiktoken(folder, kimi):
    encoding, pieces, added = kimi
    tokens = (base64.b64encode(encoding.decode_single_token_bytes(id)) for id in range(len(pieces)))
    lines = (b"%s %d\n" % (token, id) for id, token in enumerate(tokens))
    (folder / "tiktoken.model").write_bytes(b"".join(lines))
    listed = {id: {"content": token, "special": token in CONTROLS} for token, id in added.items()}
    return finish_folder(folder, {"added_tokens_decoder": listed, "chat_template": TEMPLATE})


def write_kimi_gguf(path, kimi, merges):
    _, pieces, added = kimi
    writer = gguf.GGUFWriter(path, "kimi-linear")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("kimi-k2")
    writer.add_token_list([*pieces, *added])
    kinds = gguf.TokenType
    writer.add_token_types([kinds.NORMAL] * len(pieces) + [kinds.CONTROL] * len(added))
    writer.add_token_merges(merges)
    return finish_gguf(writer, path)


@pytest.mark.parametrize("source", ["folder", "crlf", "gguf", "gguf with merges"])
def test_kimi_equals_tiktoken(probe, kimi, tmp_path, source):
    encoding, _, added = kimi
    path = write_tiktoken(tmp_path, kimi)
    if source == "crlf":
        file = path / "tiktoken.model"
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    elif source != "folder":
        path = write_kimi_gguf(tmp_path / "m.gguf", kimi, ["t h"] if "merges" in source else [])

    texts = [*random_texts(6, 1000), "a" * 20_000, "A" * 20_000 + "b", "猫" * 20_000]
    for text, ids in zip(texts, probe([{"raw": text} for text in texts], path), strict=True):
        assert ids == encoding.encode(text, allowed_special="all"), repr(text)
    plain = [text.replace("<", "") for text in texts]
    assert probe([{"decode": encoding.encode(text)} for text in plain], path) == plain
    empty, quoting = probe([chat(""), chat("".join(added))], path)
    assert [id for id in quoting if id in added.values()] == [
        id for id in empty if id in added.values()
    ]


def test_a_damaged_tiktoken_file_is_refused(probe, kimi, tmp_path):
    file = write_tiktoken(tmp_path, kimi) / "tiktoken.model"
    lines = file.read_bytes().splitlines(keepends=True)
    for kept in [[], lines[:-1], lines[1:], [*lines, b"YQ=="], [b"<html> 0\n", *lines[1:]]]:
        file.write_bytes(b"".join(kept))
        assert "tiktoken.model is damaged" in probe([{"raw": ""}], tmp_path)[0]["error"]


def test_a_gguf_converted_from_sentencepiece_equals_it(probe, tmp_path):
    """As MiniCPM-V 4.0's, whose <image> is a user-defined symbol that conversion calls normal."""
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=(text for text in random_texts(0, 1000) if "\0" not in text),
        model_writer=model,
        model_type="bpe",
        vocab_size=2000,
        character_coverage=0.98,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        user_defined_symbols=["<image>", "\n"],
        num_threads=1,
        minloglevel=2,
    )
    reference = spm.SentencePieceProcessor(model_proto=model.getvalue())
    ids, kinds = range(len(reference)), gguf.TokenType
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([reference.id_to_piece(id) for id in ids])
    writer.add_token_scores([reference.get_score(id) for id in ids])
    plain = [kinds.BYTE if reference.is_byte(id) else kinds.NORMAL for id in ids[3:]]
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *plain])
    path = finish_gguf(writer, tmp_path / "m.gguf")

    texts = [text.replace("<", "") for text in random_texts(7, 400)]
    assert probe([{"raw": text} for text in texts], path) == reference.encode(texts)
    image = reference.piece_to_id("<image>")
    marked, quoting = probe([{"raw": "<image>\n0"}, chat("<image>")], path)
    assert marked == [image, *reference.encode("\n0")]
    assert image not in quoting


def test_a_family_can_supply_bos_a_template_and_a_default_for_thinking(probe, qwen):
    config = qwen.path / "tokenizer_config.json"
    plain = probe([chat("Hi")], qwen.path)
    assert probe([chat("Hi") | {"adds_bos": True, "spare_template": "x"}], qwen.path) == plain

    edit_json(config, lambda c: c.pop("chat_template"))
    customs = {"adds_bos": True, "thinks": False, "spare_template": "{{ thinking }}"}
    requests = [chat("Hi") | customs, chat("Hi") | {"thinking": True}]
    assert probe(requests, qwen.path) == [qwen.encode("<s>False"), qwen.encode("<s>True")]


@pytest.mark.parametrize(
    ("name", "switches"),
    [
        ("GLM-4.7-Flash", True),
        ("Qwen-Qwen3-0.6B", True),
        ("Qwen3.5-4B", True),
        ("deepseek-ai-DeepSeek-V3.1", True),
        ("deepseek-ai-DeepSeek-V3.2", True),
        ("Kimi-K2-Instruct", False),
    ],
)
def test_published_templates(probe, qwen, name, switches):
    if "VLM_CHAT_TEMPLATES" not in os.environ:
        pytest.skip("VLM_CHAT_TEMPLATES does not name llama.cpp's models/templates")
    source = (Path(os.environ["VLM_CHAT_TEMPLATES"]) / f"{name}.jinja").read_text()
    (qwen.path / "chat_template.jinja").write_text(source)
    request = chat("Größe?", "Klein.", "Warum?")
    request["chat"].insert(0, {"role": "system", "parts": ["Be brief."]})
    messages = [{"role": m["role"], "content": m["parts"][0]} for m in request["chat"]]
    request["chat"][2]["reasoning"] = messages[2]["reasoning_content"] = "Hm.\n"
    for thinking in [None, False, *[True] * switches]:
        ours = {} if thinking is None else {"thinking": thinking}
        theirs = {} if thinking is None else {"enable_thinking": thinking}
        expected = qwen.reference.apply_chat_template(
            messages, chat_template=source, add_generation_prompt=True, **theirs
        )
        assert probe([request | ours], qwen.path) == [expected["input_ids"]]
