"""A small MiniCPM-V 2.6. transformers has none, so this composes it from its parts."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from transformers import Qwen2Config, Qwen2ForCausalLM, SiglipVisionConfig, SiglipVisionModel

from support import gguf_files, random_models
from support.references import Prompt, chat_ids, open_rgb

SCALE, PATCH, POSITIONS, QUERIES = 448, 14, 70, 64
MARKUP_TOKENS = ["<image>", "</image>", "<slice>", "</slice>", "<image_id>", "</image_id>"]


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
    def __init__(self, tower_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.empty(QUERIES, width))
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
    def __init__(self, placeholder: str = "<unk>") -> None:
        super().__init__()
        self.placeholder = placeholder
        specials = list(dict.fromkeys([*random_models.CHATML_TOKENS, *MARKUP_TOKENS, placeholder]))
        self.tokenizer = random_models.make_tokenizer(specials, random_models.CHATML_TEMPLATE)
        tower = random_models.tower_settings(image_size=POSITIONS * PATCH, patch_size=PATCH)
        self.vpm = SiglipVisionModel(SiglipVisionConfig(vision_use_head=False, **tower))
        self.llm = Qwen2ForCausalLM(Qwen2Config(**random_models.decoder_settings(self.tokenizer)))
        self.resampler = Resampler(self.vpm.config.hidden_size, self.llm.config.hidden_size)
        random_models.randomize(self.eval())

    def encode(self, view: Image.Image, blocks: int | None) -> torch.Tensor:
        pixels = torch.from_numpy(np.array(view)).permute(2, 0, 1) / 255 * 2 - 1
        patches = self.vpm.embeddings.patch_embedding(pixels).permute(1, 2, 0)
        rows, columns, width = patches.shape
        table = self.vpm.embeddings.position_embedding.weight.view(POSITIONS, POSITIONS, width)
        y, x = (torch.arange(n) * POSITIONS // n for n in (rows, columns))
        hidden = (patches + table[y][:, x]).reshape(1, -1, width)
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
        hole = self.placeholder * QUERIES
        for index, path in enumerate(pictures):
            overview, rows = cut(open_rgb(path), max_slices)
            views += [overview, *(view for row in rows for view in row)]
            slices = "\n".join(f"<slice>{hole}</slice>" * len(row) for row in rows)
            parts.append(f"<image_id>{index}</image_id><image>{hole}</image>{slices}")
        return Prompt(
            chat_ids(self.tokenizer, "\n".join([*parts, question])),
            self.tokenizer.convert_tokens_to_ids(self.placeholder),
            torch.cat([self.encode(view, blocks) for view in views]),
        )

    def save_safetensors(self, folder: Path) -> Path:
        self.tokenizer.save_pretrained(folder)
        save_file(self.state_dict(), folder / "model.safetensors")
        config = self.llm.config.to_dict() | {
            "model_type": "minicpmv",
            "version": 2.6,
            "drop_vision_last_layer": False,
            "vision_config": random_models.tower_settings(),
        }
        images = {"max_slice_nums": 9, "scale_resolution": SCALE, "use_image_id": True}
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "preprocessor_config.json").write_text(json.dumps(images))
        return folder

    def save_gguf(self, folder: Path, **keys: object) -> Path:
        """With the oddities of the published pair. Returns the decoder's file."""
        keys = {
            "has_minicpmv_projector": True,
            "minicpmv_version": 3,
            "projector_type": "resampler",
            "vision.block_count": len(self.vpm.encoder.layers) - 1,
            "vision.image_size": SCALE,
            "vision.image_mean": [0.5] * 3,
            "vision.image_std": [0.5] * 3,
        } | keys
        resampler = self.resampler.gguf_tensors()
        gguf_files.write_projector(folder / "mmproj.gguf", self.vpm, resampler, keys, swap_mlp=True)
        return gguf_files.write_decoder(
            folder / "model.gguf", self.llm, self.tokenizer, mislabel=True
        )
