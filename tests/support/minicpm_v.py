"""Small MiniCPM-V models with a resampler. transformers has none, so these join its parts."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tokenizers
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    PreTrainedTokenizerFast,
    SiglipVisionConfig,
    SiglipVisionModel,
)

from support import gguf_files, random_models
from support.references import Prompt, open_rgb

SCALE, PATCH, POSITIONS = 448, 14, 70
MARKUP_TOKENS = ["<image>", "</image>", "<slice>", "</slice>", "<image_id>", "</image_id>"]
BOS = "<s>"
# Like 4.5's, it lets the model think unless it is told not to.
THINKING_TEMPLATE = random_models.CHATML_TEMPLATE + (
    "{% if enable_thinking is defined and not enable_thinking %}<think>\n\n</think>\n\n{% endif %}"
)


@dataclass(frozen=True)
class Version:
    model_type: str
    number: float | str | None
    """As config.json has it."""
    gguf_number: int
    decoder: str
    queries: int = 64
    decoder_settings: dict[str, Any] = field(default_factory=dict)


# From config.json of openbmb/MiniCPM-V-4.
ROPE_FACTORS = """
    0.9977997 1.0146583 1.034968 1.05942925 1.0888815 1.12433014 1.166977 1.2182568
    1.2798772 1.3538667 1.4426259 1.54898534 1.6762658 1.8283408 2.0096956 2.225479
    2.4815364 2.784416 3.1413289 3.5600478 4.0487194 4.6155695 5.2684819 6.0144386
    6.85883 7.8046683 8.8517687 9.996005 11.228766 12.5367576 13.902258 15.303885
    16.717838 18.119465 19.484965 20.792957 22.025718 23.169954 24.217055 25.162893
    26.007284 26.75324 27.406153 27.973003 28.461675 28.880394 29.237307 29.540186
    29.796244 30.012027 30.193382 30.345457 30.4727375 30.579097 30.667856 30.741846
    30.803466 30.854746 30.897393 30.93284 30.962294 30.986755 31.007065 31.023923
"""
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "factor": 1.0,
    "original_max_position_embeddings": 8200,
} | {f"{kind}_factor": list(map(float, ROPE_FACTORS.split())) for kind in ("short", "long")}

VERSIONS = {
    "2.5": Version("minicpmv", None, 2, "llama", queries=96),
    "2.6": Version("minicpmv", 2.6, 3, "qwen2"),
    "o-2.6": Version("minicpmo", 2.6, 4, "qwen2"),
    "4.0": Version(
        "minicpmv", 4.0, 5, "llama", 64, {"head_dim": 128, "rope_parameters": LONG_ROPE}
    ),
    "4.5": Version("minicpmv", 4.5, 6, "qwen3"),
    "o-4.5": Version("minicpmo", "4.5", 100045, "qwen3"),
}


def train_sentencepiece(path: Path, text: str) -> PreTrainedTokenizerFast:
    """A tokenizer like 4.0's, saved at `path` in SentencePiece's own form."""
    tags = [*random_models.CHATML_TOKENS, *MARKUP_TOKENS]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text]),
        model_writer=model,
        model_type="bpe",
        vocab_size=300,
        byte_fallback=True,
        user_defined_symbols=tags,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = {trained.id_to_piece(id): id for id in range(len(trained))}
    cuts = [(piece[:at], piece[at:]) for piece in ids for at in range(1, len(piece))]
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    core = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_fallback=True))
    steps = tokenizers.normalizers
    core.normalizer = steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    core.add_special_tokens(["<unk>", BOS, *tags])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=tags[0], chat_template=random_models.CHATML_TEMPLATE
    )


def snap(length: float, step: int) -> int:
    return max(round(length / step) * step, step)


def fit(width: float, height: float) -> tuple[int, int]:
    ratio = width / height
    fitted_height = int(SCALE / math.sqrt(ratio))
    return snap(int(fitted_height * ratio), PATCH), snap(fitted_height, PATCH)


def cut(image: Image.Image, max_slices: int = 9) -> tuple[Image.Image, list[list[Image.Image]]]:
    """The overview, and the rows of slices."""
    width, height = image.size
    overview = image.resize(fit(width, height), Image.Resampling.BICUBIC)
    ideal = min(math.ceil(width * height / SCALE**2), max_slices)
    if ideal <= 1:
        return overview, []
    counts = [n for n in (ideal - 1, ideal, ideal + 1) if 1 < n <= max_slices]
    grids = [(c, n // c) for n in counts for c in range(1, n + 1) if n % c == 0]
    columns, rows = min(grids, key=lambda g: abs(math.log(width / height) - math.log(g[0] / g[1])))
    w, h = fit(snap(width, columns) / columns, snap(height, rows) / rows)
    sheet = image.resize((w * columns, h * rows), Image.Resampling.BICUBIC)
    return overview, [
        [sheet.crop((c * w, r * h, (c + 1) * w, (r + 1) * h)) for c in range(columns)]
        for r in range(rows)
    ]


class Resampler(nn.Module):
    def __init__(self, tower_width: int, width: int, queries: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.empty(queries, width))
        self.kv_proj = nn.Linear(tower_width, width, bias=False)
        self.attn = nn.MultiheadAttention(width, width // 128)
        self.ln_q, self.ln_kv, self.ln_post = (nn.LayerNorm(width, eps=1e-6) for _ in range(3))
        self.proj = nn.Parameter(torch.empty(width, width))

    def forward(self, patches: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
        quarter = len(self.proj) // 4
        frequencies = 10000 ** -(torch.arange(quarter) / quarter)
        y, x = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).T
        waves = [f(torch.outer(at, frequencies)) for at in (x, y) for f in (torch.sin, torch.cos)]
        values = self.ln_kv(self.kv_proj(patches))
        attended, _ = self.attn(self.ln_q(self.query), values + torch.hstack(waves), values)
        return self.ln_post(attended) @ self.proj

    def gguf_tensors(self) -> dict[str, torch.Tensor]:
        tensors = {n: w for n, w in self.named_parameters() if n.startswith(("ln_", "query"))}
        tensors |= {"kv.weight": self.kv_proj.weight, "proj.weight": self.proj.T}
        for kind in ("weight", "bias"):
            thirds = getattr(self.attn, f"in_proj_{kind}").chunk(3)
            tensors |= {f"attn.{name}.{kind}": t for name, t in zip("qkv", thirds, strict=True)}
            tensors[f"attn.out.{kind}"] = getattr(self.attn.out_proj, kind)
        # Nothing may be read from the converter's table.
        tensors["pos_embed_k"] = torch.full((1, len(self.proj)), math.nan)
        return {f"resampler.{name}": weights for name, weights in tensors.items()}


class MiniCpmV(nn.Module):
    def __init__(
        self, name: str = "2.6", placeholder: str = "<unk>", tokenizer: Any = None
    ) -> None:
        super().__init__()
        self.name, self.version, self.placeholder = name, VERSIONS[name], placeholder
        decoder = self.version.decoder
        specials = [*random_models.CHATML_TOKENS, *MARKUP_TOKENS, placeholder, BOS]
        template = THINKING_TEMPLATE if decoder == "qwen3" else random_models.CHATML_TEMPLATE
        self.tokenizer = tokenizer or random_models.make_tokenizer(
            list(dict.fromkeys(specials)), template
        )
        if decoder == "llama":
            self.tokenizer.bos_token = BOS
        tower = random_models.tower_settings(image_size=POSITIONS * PATCH, patch_size=PATCH)
        self.vpm = SiglipVisionModel(SiglipVisionConfig(vision_use_head=False, **tower))
        settings = random_models.decoder_settings(self.tokenizer, **self.version.decoder_settings)
        self.llm = AutoModelForCausalLM.from_config(AutoConfig.for_model(decoder, **settings))
        widths = self.vpm.config.hidden_size, self.llm.config.hidden_size
        self.resampler = Resampler(*widths, self.version.queries)
        random_models.randomize(self.eval())

    def markup(self, index: int, rows: list[list[Image.Image]]) -> str:
        hole = self.placeholder * self.version.queries
        if self.name == "2.5":
            slices = "\n".join(f"<image>{hole}</image>" * len(row) for row in rows)
            return f"<image>{hole}</image>" + (f"<slice>{slices}</slice>" if rows else "")
        slices = "\n".join(f"<slice>{hole}</slice>" * len(row) for row in rows)
        return f"<image_id>{index}</image_id><image>{hole}</image>{slices}"

    def chat_ids(self, content: str) -> list[int]:
        """As the makers' chat() has them."""
        messages = [{"role": "user", "content": content}]
        text = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        start = self.tokenizer.bos_token or ""
        return list(self.tokenizer.encode(start + text, add_special_tokens=False))

    def encode(self, view: Image.Image, blocks: int | None) -> torch.Tensor:
        pixels = torch.from_numpy(np.array(view)).permute(2, 0, 1) / 255 * 2 - 1
        patches = self.vpm.embeddings.patch_embedding(pixels).permute(1, 2, 0)
        rows, columns, width = patches.shape
        table = self.vpm.embeddings.position_embedding.weight.view(POSITIONS, POSITIONS, width)
        spread = (1, rows * columns) if self.name == "2.5" else (rows, columns)
        y, x = (torch.arange(n) * POSITIONS // n for n in spread)
        hidden = patches.reshape(1, -1, width) + table[y][:, x].reshape(1, -1, width)
        for layer in self.vpm.encoder.layers[:blocks]:
            hidden = layer(hidden, None)
        return self.resampler(self.vpm.post_layernorm(hidden)[0], rows, columns)

    @torch.no_grad()
    def prompt(
        self,
        pictures: Sequence[Path],
        question: str,
        max_slices: int = 9,
        blocks: int | None = None,
    ) -> Prompt:
        parts, views = [], []
        for index, path in enumerate(pictures):
            overview, rows = cut(open_rgb(path), max_slices)
            views += [overview, *(view for row in rows for view in row)]
            parts.append(self.markup(index, rows))
        return Prompt(
            self.chat_ids("\n".join([*parts, question])),
            self.tokenizer.convert_tokens_to_ids(self.placeholder),
            torch.cat([self.encode(view, blocks) for view in views]),
        )

    def save_safetensors(self, folder: Path) -> Path:
        self.tokenizer.save_pretrained(folder)
        tensors = self.state_dict()
        if self.version.model_type == "minicpmo":
            others = ["apm.conv1.bias", "audio_projection_layer.linear1.bias", "tts.head.bias"]
            tensors |= {name: torch.ones(4) for name in others}
        save_file(tensors, folder / "model.safetensors")
        config = self.llm.config.to_dict() | {
            "model_type": self.version.model_type,
            "version": self.version.number,
            "drop_vision_last_layer": False,
            "vision_config": random_models.tower_settings(),
        }
        images = {"max_slice_nums": 9, "scale_resolution": SCALE}
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "preprocessor_config.json").write_text(json.dumps(images))
        return folder

    def save_gguf(self, folder: Path, **keys: object) -> Path:
        """With the oddities of the published pair. Returns the decoder's file."""
        keys = {
            "has_minicpmv_projector": True,
            "minicpmv_version": self.version.gguf_number,
            "projector_type": "resampler",
            "vision.block_count": len(self.vpm.encoder.layers) - 1,
            "vision.image_size": SCALE,
            "vision.image_mean": [0.5] * 3,
            "vision.image_std": [0.5] * 3,
        } | keys
        resampler = self.resampler.gguf_tensors()
        gguf_files.write_projector(folder / "mmproj.gguf", self.vpm, resampler, keys, swap_mlp=True)
        return gguf_files.write_decoder(
            folder / "model.gguf", self.llm, self.tokenizer, mislabel=self.name == "2.6"
        )
