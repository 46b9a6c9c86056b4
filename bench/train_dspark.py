#!/usr/bin/env python3
"""Trains a small DSpark drafter on a small model's own greedy answers, in minutes on a CPU.

The result is a folder for `vlm-run --draft`. measure_dspark.py times it.
"""

import argparse
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from dspark_model import Config, Drafter, save, speculators_settings
from dspark_prompts import training_prompts
from torch import Tensor
from torch.nn import functional

TAUGHT_TOKENS = 8
"""How many of the target's likeliest tokens the drafter learns from at each position."""
RECORDED_TOGETHER = 256


@dataclass(frozen=True)
class Recording:
    """Prompts with their answers. Each tensor has a row for a sequence."""

    ids: Tensor
    starts: Tensor
    """Of the answers."""
    ends: Tensor
    taps: Tensor
    likeliest: Tensor
    """The tokens that the target would put after each position, the best first."""
    chances: Tensor


class Taps:
    """Collects what leaves some of a decoder's layers. `hidden_states` has the last one normed."""

    def __init__(self, body: Any, layers: Sequence[int]) -> None:
        self.latest: dict[Any, Tensor] = {}
        self.modules = [body.layers[i] if i >= 0 else body.embed_tokens for i in layers]
        for module in self.modules:
            module.register_forward_hook(lambda m, _, result: self.latest.update({m: result}))

    def rows(self) -> Tensor:
        return torch.cat([self.latest[module] for module in self.modules], -1)


def grouped_attention(
    _: Any, queries: Tensor, keys: Tensor, values: Tensor, *_rest: Any, **_options: Any
) -> tuple[Tensor, None]:
    """Causal attention for record(). A lone position's heads that share keys go as one product,
    which PyTorch on a CPU runs three times as fast."""
    alone = queries.shape[2] == 1
    grouped = queries.reshape(*keys.shape[:2], -1, keys.shape[3]) if alone else queries
    attended = functional.scaled_dot_product_attention(
        grouped, keys, values, is_causal=not alone, enable_gqa=True
    )
    return attended.reshape(queries.shape).transpose(1, 2), None


@torch.no_grad()
def record(
    target: Any, taps: Taps, prompts: Sequence[Sequence[int]], length: int, end_token: int = -1
) -> Recording:
    """Continues each prompt greedily to `length` tokens.

    Short prompts are answered while long ones are still being read, so none needs padding.
    """
    starts = torch.tensor([len(prompt) for prompt in prompts])
    ids = torch.tensor([[*prompt, *[0] * (length - len(prompt))] for prompt in prompts])
    likeliest = torch.zeros(*ids.shape, TAUGHT_TOKENS, dtype=torch.long)
    chances = torch.zeros(likeliest.shape)
    cache, rows, done = transformers.DynamicCache(), [], 0
    for place in range(int(starts.min()), length):
        logits = target(ids[:, done:place], cache=cache, logits_to_keep=1).logits
        rows.append(taps.rows())
        best, likeliest[:, place - 1] = logits[:, 0].float().topk(TAUGHT_TOKENS)
        chances[:, place - 1] = best.softmax(-1)
        ids[:, place] = torch.where(place < starts, ids[:, place], likeliest[:, place - 1, 0])
        done = place
    ending = (ids == end_token) & (torch.arange(length) >= starts[:, None])
    ends = torch.where(ending.any(1), ending.int().argmax(1) + 1, length)
    return Recording(ids, starts, ends, torch.cat(rows, 1), likeliest, chances)


def loss_of(drafter: Drafter, data: Recording, batch: Tensor, blocks: int) -> tuple[Tensor, Tensor]:
    """The loss of blocks at random places in the batch's answers, and which drafts were right."""
    drafts, sequences = drafter.config.drafts, batch[:, None, None]
    starts, lasts = data.starts[batch, None], data.ends[batch, None] - 1
    spread = (torch.arange(blocks) + torch.rand(len(batch), blocks)) / blocks
    places = starts + (spread * (lasts - starts)).long()
    before = places[..., None] + torch.arange(drafts)
    weights = (before < lasts[..., None]) * (-torch.arange(drafts) / 4).exp()
    before = before.clamp(max=data.ids.shape[1] - 1)

    previous = data.ids[sequences, before]
    hidden = drafter(data.taps[batch], previous[..., 0], places)
    logits, confidence = drafter.predict(hidden, previous)

    # Greedy decoding asks only for the best token. The others teach more from little data.
    likeliest = data.likeliest[sequences, before]
    wanted = (data.chances[sequences, before] + (torch.arange(TAUGHT_TOKENS) == 0)) / 2
    columns = torch.searchsorted(drafter.tokens, likeliest).clamp(max=len(drafter.tokens) - 1)
    wanted *= drafter.tokens[columns] == likeliest
    loss = -(wanted * logits.log_softmax(-1).gather(-1, columns)).sum(-1)
    right = drafter.tokens[logits.max(-1).indices] == likeliest[..., 0]
    if confidence is not None:
        loss = loss + functional.binary_cross_entropy_with_logits(
            confidence, right.float(), reduction="none"
        )
    return (loss * weights).sum() / weights.sum(), right & (weights > 0)


def fit(
    drafter: Drafter, data: Recording, steps: int, rate: float, batch: int = 8, blocks: int = 32
) -> None:
    """Multiplies in bf16 if the taps are."""
    groups = [
        {"params": [p for p in drafter.parameters() if p.ndim == 2], "weight_decay": 0.1},
        {"params": [p for p in drafter.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)
    passes = math.ceil(steps * batch / len(data.ids))
    order = torch.cat([torch.randperm(len(data.ids)) for _ in range(passes)])
    for step in range(steps):
        for group in optimizer.param_groups:
            group["lr"] = rate * min(20 * (step + 1) / steps, 1, 1.5 * (1 - step / steps))
        with torch.autocast("cpu", enabled=data.taps.dtype == torch.bfloat16):
            loss, right = loss_of(drafter, data, order[step * batch :][:batch], blocks)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if step % 50 == 0:
            length = 1 + right.cumprod(-1).sum(-1).float().mean()
            report(f"step {step}: loss {loss.item():.2f}, accepted length {length:.2f}")


def report(text: str) -> None:
    print(f"[{time.process_time():4.0f} s of CPU] {text}", flush=True)


def record_answers(target: Any, tokenizer: Any, taps: Taps, count: int, length: int) -> Recording:
    chats = [[{"role": "user", "content": text}] for text in training_prompts(count)]
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    parts = []
    for first in range(0, count, RECORDED_TOGETHER):
        some = prompts[first : first + RECORDED_TOGETHER]
        parts.append(record(target, taps, some, length, tokenizer.eos_token_id))
        report(f"{sum(int((part.ends - part.starts).sum()) for part in parts)} tokens of answers")
    return Recording(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def commonest_tokens(data: Recording, count: int) -> Tensor:
    weights = torch.bincount(data.likeliest.flatten(), data.chances.flatten(), minlength=count)
    return weights.topk(count).indices.sort().values


def train(target: Any, config: Config, data: Recording, steps: int) -> Drafter:
    embeddings, head = target.get_input_embeddings().weight, target.get_output_embeddings().weight
    drafter = Drafter(config, embeddings, head, commonest_tokens(data, 4096))
    with torch.no_grad():
        # Softmax ignores what all rows have in common, which would only magnify rounding errors.
        drafter.head -= drafter.head.mean(0)
        drafter.norm.weight.fill_(0.5)
        # Tokens that the answers lack then still get the bias of those that they resemble.
        components = torch.pca_lowrank(embeddings.float(), config.rank)[0]
        drafter.markov_head.markov_w1.weight.copy_(components / components.std())
        drafter.markov_head.markov_w2.weight.zero_()
    # Taps differ in scale by thousands. They are evened out for training, and `fc` then takes over
    # the scales.
    scales = 1 / data.taps[:64, int(data.starts.max()) :].float().square().mean((0, 1)).sqrt()
    for sequence in data.taps:
        sequence *= scales
    fit(drafter, data, steps, rate=2e-3)
    drafter.fc.weight.data *= scales
    return drafter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=1024)
    parser.add_argument("--length", type=int, default=160, help="of a prompt with its answer")
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--answers", type=Path, help="a file that keeps them for the next run")
    options = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    transformers.AttentionInterface.register("grouped", grouped_attention)
    target = transformers.AutoModelForCausalLM.from_pretrained(
        options.model, dtype="bfloat16", attn_implementation="grouped"
    )
    width, layers = target.config.hidden_size, target.config.num_hidden_layers
    config = Config(
        width=width,
        hidden_width=1024,
        heads=6,
        key_value_heads=2,
        head_size=64,
        taps=(layers // 3, 3 * layers // 4, layers - 1),
        block_size=4,
        mask_token=tokenizer.unk_token_id or 0,
        rank=64,
        # Longer distances are never seen in training.
        windows=(options.length // 2,) * 2,
    )
    if options.answers and options.answers.exists():
        data = Recording(**torch.load(options.answers))
    else:
        taps = Taps(target.model, config.taps)
        data = record_answers(target, tokenizer, taps, options.prompts, options.length)
        if options.answers:
            torch.save(vars(data), options.answers)

    drafter = train(target, config, data, options.steps)
    tensors = {
        k: t.bfloat16() if t.is_floating_point() else t for k, t in drafter.tensors().items()
    }
    save(options.output, speculators_settings(drafter), tensors)
    report(f"saved {sum(t.numel() for t in tensors.values()):,} values in {options.output}")


if __name__ == "__main__":
    main()
