"""GLM's and DeepSeek's layer for multi-token prediction, against its definition in PyTorch."""

import functools
import re

import numpy as np
import pytest
import torch
from support.latent_gguf import LatentGguf
from support.latent_models import LatentModel, read_tensors, write_tensors
from support.programs import run
from support.references import EXACT_TOLERANCE, GREEDY, draw_picture

FAMILIES = ["glm5_next", "glm_moe_dsa", "deepseek_v3"]
GGUF_NAMES = {
    "enorm": "nextn.enorm",
    "hnorm": "nextn.hnorm",
    "eh_proj": "nextn.eh_proj",
    "shared_head.norm": "nextn.shared_head_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
}
DEPTH = 3


class Mtp:
    """A model whose MTP layer has the attention and experts of its last layer with an indexer."""

    def __init__(self, family):
        torch.set_num_threads(1)
        self.tiny = LatentModel.make(family)
        self.config = self.tiny.config
        body = self.tiny.model.model
        self.body = getattr(body, "language_model", body)
        self.layer = self.body.layers[2 if family == "glm_moe_dsa" else 3]
        width = self.config.hidden_size
        noise = functools.partial(torch.randn, generator=torch.Generator().manual_seed(1))
        self.own = {name: 1 + 0.3 * noise(width) for name in GGUF_NAMES}
        self.own["eh_proj"] = noise(width, 2 * width) / width**0.5

    def save(self, folder):
        tensors = read_tensors(self.tiny.save(folder, mtp=True))
        prefix = next(name for name in tensors if "eh_proj" in name).removesuffix("eh_proj.weight")
        write_tensors(folder, tensors | {f"{prefix}{n}.weight": w for n, w in self.own.items()})
        return folder

    def write_gguf(self, path, keep=""):
        file = LatentGguf.of(self.tiny.model, mtp=True)
        for name, weights in self.own.items():
            file.tensors[f"blk.{self.config.num_hidden_layers}.{GGUF_NAMES[name]}.weight"] = weights
        file.tensors = {name: held for name, held in file.tensors.items() if re.match(keep, name)}
        return file.write(path, self.tiny.tokenizer)

    def write_lone_gguf(self, path):
        return self.write_gguf(path, rf"token_embd|output|blk\.{self.config.num_hidden_layers}")

    def norm(self, name, x):
        return torch.nn.functional.rms_norm(
            x, x.shape[-1:], self.own[name], self.config.rms_norm_eps
        )

    def run_decoder(self, ids):
        """The final norm's output, and the mask and positions that attention had for these rows."""
        given = {}
        with self.layer.self_attn.register_forward_pre_hook(
            lambda _module, _args, kwargs: given.update(kwargs), with_kwargs=True
        ):
            hidden = self.body(torch.tensor([ids]), use_cache=False).last_hidden_state
        return hidden, given

    @torch.no_grad()
    def logits(self, ids, guesses):
        """Of the first guess after `ids`, and of the guess after each of `guesses`."""
        hidden, _ = self.run_decoder(ids[:-1])
        rows = []
        for depth in range(len(guesses) + 1):
            following = ids[1:] + guesses[:depth]
            _, given = self.run_decoder(following)
            embedded = self.body.embed_tokens(torch.tensor([following]))
            both = torch.cat([self.norm("enorm", embedded), self.norm("hnorm", hidden)], -1)
            u = both @ self.own["eh_proj"].T
            given["hidden_states"] = self.norm("input_layernorm", u)
            u = u + self.layer.self_attn(**given)[0]
            u = u + self.layer.mlp(self.norm("post_attention_layernorm", u))
            newest = self.norm("shared_head.norm", u[:, -1:])
            hidden = torch.cat([hidden, newest], 1)
            rows.append(self.tiny.model.lm_head(newest).flatten())
        return torch.stack(rows)


@pytest.fixture(scope="module")
def mtp():
    return functools.cache(Mtp)


def check_drafts(build_dir, reference, model, draft):
    """Anchors lie below the indexer's limit, at each place of a pool across it, and far past it."""
    ids = np.random.default_rng(0).permutation(200)[:70].tolist()
    for prompt_rows, anchors in [(1, [1, 2, 14, 15, 16, 17, 18, 19]), (62, [62, 69])]:
        result = run(build_dir / "tests" / "probe-drafts", model, draft, prompt_rows, *ids)
        assert result.returncode == 0, result.stderr
        lines = torch.from_numpy(np.loadtxt(result.stdout.splitlines()))
        for anchor in anchors:
            guesses = lines[lines[:, 0] == anchor][:DEPTH]
            tokens, confidences, logits = guesses[:, 1].long(), guesses[:, 2], guesses[:, 3:]
            expected = reference.logits(ids[: anchor + 1], tokens[:-1].tolist())
            assert (logits - expected).abs().max() <= EXACT_TOLERANCE, anchor
            assert tokens.equal(logits.argmax(-1))
            assert (confidences - expected.softmax(-1).amax(-1)).abs().max() <= EXACT_TOLERANCE


@pytest.mark.parametrize("family", FAMILIES)
def test_draft_logits(build_dir, mtp, tmp_path, family):
    check_drafts(build_dir, mtp(family), mtp(family).save(tmp_path), "auto")


def test_draft_logits_from_gguf(build_dir, mtp, tmp_path):
    reference = mtp("glm5_next")
    check_drafts(build_dir, reference, reference.write_gguf(tmp_path / "whole"), "auto")
    main = reference.write_gguf(tmp_path / "main", r"(?!blk\.5)")
    check_drafts(build_dir, reference, main, reference.write_lone_gguf(tmp_path / "mtp"))


def test_a_picture_gets_the_same_answer_with_drafts(vlm_run, mtp, tmp_path):
    flags = (
        *("-m", mtp("glm5_next").save(tmp_path / "model"), "-p", "What is this?", "-n", 40),
        *(
            "--image",
            draw_picture(tmp_path, 300, 190),
            "--ignore-eos",
            "--top-logprobs",
            3,
            *GREEDY,
        ),
    )
    drafted = vlm_run.json(*flags, "--draft-tokens", 3)
    assert drafted["timings"]["drafted_tokens"] > 90
    assert drafted["logprobs"] == vlm_run.json(*flags, "--draft", "off")["logprobs"]


def test_a_layer_of_another_model_is_refused(vlm_run, mtp, tmp_path):
    layer = mtp("glm5_next").write_lone_gguf(tmp_path / "mtp.gguf")
    other = mtp("deepseek_v3").save(tmp_path / "other")
    wider = LatentModel.make("glm5_next", hidden_size=96).save(tmp_path / "wider")
    for model, why in [(other, "not deepseek_v3"), (wider, "of width 96")]:
        message = vlm_run.failure("-m", model, "--draft", layer, "-p", "Hi")
        assert all(words in message for words in (str(layer), str(model), why))
