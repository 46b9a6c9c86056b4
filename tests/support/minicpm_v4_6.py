"""Small MiniCPM-V 4.6 and 4.7 models, which transformers has whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from support import gguf_files, qwen35, random_models
from support.references import largest_difference, open_rgb

PATCH = 14
MARKERS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "image_start_token": "<image>",
    "image_end_token": "</image>",
    "slice_start_token": "<slice>",
    "slice_end_token": "</slice>",
    "image_id_start_token": "<image_id>",
    "image_id_end_token": "</image_id>",
}
# Like the published one, it takes a list of parts and joins them with newlines.
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role + '\\n' }}"
    "{% for part in message.content %}{{ '' if loop.first else '\\n' }}"
    "{{ '<|image_pad|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
GGUF_MERGER_NAMES = {
    r"self_attn\.(\w+)_proj": r"attn_\1",
    "layer_norm1": "ln1",
    r"^vit_merger\.pre_norm": "vit_merger.ds_ln",
    r"^vit_merger\.linear_1": "vit_merger.ds_ffn_up",
    r"^vit_merger\.linear_2": "vit_merger.ds_ffn_down",
    "^vit_merger": "v.vit_merger",
    r"^mlp\.0\.pre_norm": "mm.input_norm",
    r"^mlp\.0\.linear_1": "mm.up",
    r"^mlp\.0\.linear_2": "mm.down",
}


class MergingMiniCpmV:
    def __init__(self, version: str = "4_6", scale: int = 448, experts: bool = False) -> None:
        """A `scale` below the real one gives the same plans with fewer patches."""
        tokens = [*random_models.CHATML_TOKENS, *MARKERS.values()]
        self.tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=random_models.make_tokenizer(tokens, TEMPLATE).backend_tokenizer,
            eos_token=tokens[0],
            pad_token="<|endoftext|>",
            chat_template=TEMPLATE,
            extra_special_tokens=MARKERS,
        )
        self.processor = getattr(transformers, f"MiniCPMV{version}Processor")(
            transformers.MiniCPMV4_6ImageProcessorPil(
                scale_resolution=scale, image_mean=[0.4, 0.5, 0.6], image_std=[0.3, 0.5, 0.4]
            ),
            transformers.MiniCPMV4_6VideoProcessor(),
            self.tokenizer,
            chat_template=TEMPLATE,
        )
        ids = {name: self.tokenizer.convert_tokens_to_ids(text) for name, text in MARKERS.items()}
        config = transformers.AutoConfig.for_model(
            f"minicpmv{version}",
            text_config=qwen35.settings(self.tokenizer, experts, tie_word_embeddings=True),
            vision_config=random_models.tower_settings(
                num_hidden_layers=4, image_size=70 * PATCH, patch_size=PATCH
            ),
            insert_layer_id=1,
            tie_word_embeddings=True,
            image_token_id=ids["image_token"],
            newline_id=self.tokenizer.encode("\n")[0],
            **{name.replace("token", "id"): id for name, id in ids.items() if "_token" in name[6:]},
        )
        self.model = transformers.AutoModelForImageTextToText.from_config(config).eval()
        qwen35.randomize(self.model)

    def inputs(self, pictures: Sequence[Path], question: str, **image_options: Any) -> Any:
        content = [{"type": "image"} for _ in pictures] + [{"type": "text", "text": question}]
        messages = [{"role": "user", "content": content}]
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        return self.processor(text=text, images=list(map(open_rgb, pictures)), **image_options)

    def view_bytes(self, picture: Path, **options: Any) -> np.ndarray:
        """The RGB bytes of its views, end to end."""
        inputs = self.inputs([picture], "", do_rescale=False, do_normalize=False, **options)
        sizes = inputs["target_sizes"].tolist()
        strips = inputs["pixel_values"][0].split([h * w * PATCH for h, w in sizes], dim=-1)
        views = [
            strip.reshape(3, PATCH, rows, columns * PATCH).permute(2, 1, 3, 0).flatten()
            for strip, (rows, columns) in zip(strips, sizes, strict=True)
        ]
        return torch.cat(views).numpy()

    @torch.no_grad()
    def log_probabilities(
        self, answer: dict[str, Any], pictures: Sequence[Path], question: str, **options: Any
    ) -> np.ndarray:
        """The distribution before each of the answer's tokens, when the model is fed them."""
        inputs = self.inputs(pictures, question, **options)
        assert answer["prompt_ids"] == inputs["input_ids"][0].tolist()
        shared = {key: options[key] for key in ["downsample_mode"] if key in options}
        inputs.pop("attention_mask")
        self.model.model.rope_deltas = None
        output = self.model(**inputs, **shared, use_cache=True)
        logits = [output.logits[0, -1:]]
        for token in answer["token_ids"][:-1]:
            output = self.model(input_ids=torch.tensor([[token]]), cache=output.cache)
            logits.append(output.logits[0])
        return torch.cat(logits).double().log_softmax(-1).numpy()

    def largest_error(
        self, answer: dict[str, Any], pictures: Sequence[Path], question: str, **options: Any
    ) -> float:
        expected = self.log_probabilities(answer, pictures, question, **options)
        return largest_difference(expected, answer)

    def save_safetensors(self, folder: Path) -> Path:
        self.model.save_pretrained(folder)
        self.processor.save_pretrained(folder)
        return folder

    def save_gguf(self, folder: Path, downsample: int = 16, **keys: object) -> Path:
        """A projector for 4x lacks the window merger. Returns the decoder's file."""
        body, images = self.model.model, self.processor.image_processor
        keys = {
            "projector_type": self.model.config.model_type,
            "vision.image_size": images.scale_resolution,
            "vision.image_mean": list(images.image_mean),
            "vision.image_std": list(images.image_std),
            "vision.projector.scale_factor": 4 if downsample == 16 else 2,
            "vision.wa_layer_indexes": [self.model.config.insert_layer_id],
        } | keys
        tower = body.vision_tower
        mergers = dict(body.merger.named_parameters())
        if downsample == 16:
            mergers |= dict(tower.vit_merger.named_parameters("vit_merger"))
        mergers = {gguf_files.rename(name, GGUF_MERGER_NAMES): w for name, w in mergers.items()}
        blocks = torch.nn.ModuleDict({n: m for n, m in tower.named_children() if n != "vit_merger"})
        blocks.config = tower.config
        gguf_files.write_projector(folder / "mmproj.gguf", blocks, mergers, keys, swap_mlp=False)
        return qwen35.write_gguf(folder / "model.gguf", self.model, self.tokenizer, newer=True)
