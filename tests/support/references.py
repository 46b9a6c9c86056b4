"""What transformers computes in f32, and how an answer is compared with it."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

EXACT_TOLERANCE = 0.002
CACHE = Path.home() / ".cache" / "vlm" / "references"
GREEDY = ("--temp", 0, "--repeat-penalty", 1)
EXACT = ("--precision", "exact", "--top-logprobs", 20, "--ignore-eos", *GREEDY)


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    placeholder: int = -1
    image_rows: torch.Tensor | None = None
    """The embeddings that replace the placeholders, in order."""


def open_rgb(path: Path) -> Image.Image:
    """Upright, and over white."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def draw_picture(folder: Path, width: int, height: int) -> Path:
    """Noise over coloured patches, so that both a filter's taps and a patch's place matter."""
    random = np.random.default_rng([width, height])
    patches = Image.fromarray(random.integers(0, 192, (7, 9, 3), np.uint8))
    pixels = np.asarray(patches.resize((width, height), Image.Resampling.NEAREST))
    path = folder / f"{width}x{height}.png"
    noisy = pixels + random.integers(0, 64, pixels.shape, np.uint8)
    Image.fromarray(noisy).save(path, compress_level=0)
    return path


def image_flags(paths: Sequence[Path]) -> list[object]:
    return [word for path in paths for word in ("--image", path)]


@torch.no_grad()
def cached(snapshot: Path, inputs: torch.Tensor, compute: Callable[[], torch.Tensor]) -> Any:
    """A slow result of published weights, kept on disk. A snapshot is named for its commit."""
    key = hashlib.sha256(f"{snapshot.name} {transformers.__version__} {inputs.shape}".encode())
    key.update(inputs.contiguous().numpy())
    path = CACHE / f"{key.hexdigest()}.pt"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        torch.save(compute().clone(), partial)
        partial.replace(path)
    return torch.load(path)


def chat_ids(tokenizer: Any, content: str) -> list[int]:
    messages = [{"role": "user", "content": content}]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    return list(tokenizer.encode(text, add_special_tokens=False))


@dataclass(frozen=True)
class SmolVlm:
    model: Any
    processor: Any
    snapshot: Path | None = None
    """Set for published weights, whose tower's results are worth caching."""

    @classmethod
    def load(cls, snapshot: Path) -> "SmolVlm":
        model = transformers.AutoModelForImageTextToText.from_pretrained(snapshot, dtype="float32")
        processor = transformers.AutoProcessor.from_pretrained(snapshot)
        processor.image_processor = transformers.Idefics3ImageProcessorPil.from_pretrained(snapshot)
        return cls(model.eval(), processor, snapshot)

    @torch.no_grad()
    def prompt(self, pictures: Sequence[Path], question: str, **image_options: Any) -> Prompt:
        content = [{"type": "image"} for _ in pictures] + [{"type": "text", "text": question}]
        messages = [{"role": "user", "content": content}]
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        if not pictures:
            return Prompt(self.processor.tokenizer.encode(text, add_special_tokens=False))
        images = [[open_rgb(path) for path in pictures]]
        inputs = self.processor(text=text, images=images, return_tensors="pt", **image_options)
        rows = torch.cat([self.encode(view) for view in inputs["pixel_values"][0]])
        return Prompt(inputs["input_ids"][0].tolist(), self.model.config.image_token_id, rows)

    def encode(self, view: torch.Tensor) -> torch.Tensor:
        def compute() -> torch.Tensor:
            return self.model.get_image_features(view[None, None]).pooler_output[0]

        return cached(self.snapshot, view, compute) if self.snapshot else compute()


@torch.no_grad()
def log_probabilities(model: Any, prompt: Prompt, answer: dict[str, Any]) -> np.ndarray:
    """The reference's distribution before each of the answer's tokens, when it is fed them."""
    assert answer["prompt_ids"] == prompt.ids
    tokens = answer["token_ids"]
    rows = model.get_input_embeddings()(torch.tensor(prompt.ids + tokens[:-1]))
    if prompt.image_rows is not None:
        rows[: len(prompt.ids)][torch.tensor(prompt.ids) == prompt.placeholder] = prompt.image_rows
    logits = model(inputs_embeds=rows[None], logits_to_keep=len(tokens), use_cache=False).logits[0]
    return logits.double().log_softmax(-1).numpy()


def largest_error(model: Any, prompt: Prompt, answer: dict[str, Any]) -> float:
    return largest_difference(log_probabilities(model, prompt, answer), answer)


def largest_difference(expected: np.ndarray, answer: dict[str, Any]) -> float:
    """Over the answer's listed log-probabilities."""
    steps = zip(expected, answer["logprobs"], strict=True)
    return max(abs(row[top["id"]] - top["logprob"]) for row, listed in steps for top in listed)


def divergences(model: Any, prompt: Prompt, answer: dict[str, Any]) -> np.ndarray:
    """KL(reference, answer) at each token. The answer must list the whole vocabulary."""
    expected = log_probabilities(model, prompt, answer)
    found = np.full_like(expected, np.nan)
    for row, listed in zip(found, answer["logprobs"], strict=True):
        row[[top["id"] for top in listed]] = [top["logprob"] for top in listed]
    return (np.exp(expected) * (expected - found)).sum(axis=1)
