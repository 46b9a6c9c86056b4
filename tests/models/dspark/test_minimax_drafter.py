"""The drafter that is published with MiniMax-M3.1-Flash, in files whose weights are holes."""

import json
import math

import torch
import transformers
from dspark_model import Config, Drafter
from support import drafters
from support.minimax import MXFP8, NVFP4, build
from support.programs import run
from support.sparse_files import ELEMENT_BYTES, write_sparse_safetensors
from transformers.core_model_loading import revert_weight_conversion

PUBLISHED = Config(
    width=6144,
    hidden_width=12288,
    heads=64,
    key_value_heads=4,
    head_size=128,
    taps=(3, 17, 31, 45, 59),
    block_size=7,
    mask_token=200058,
    windows=(4096,) * 5,
    causal=(False,) * 5,
    rank=256,
    minimax=True,
    rope_base=1e7,
)


def save_target(folder):
    """transformers' defaults are the published sizes. Returns the embeddings, without values."""
    config = {
        "model_type": "minimax_m3_vl",
        "text_config": {"rope_theta": 1e7},
        "vision_config": {},
    }
    with torch.device("meta"):
        model = build(config)
    tensors = revert_weight_conversion(model, model.state_dict())
    write_sparse_safetensors(folder / "model.safetensors", {k: t.shape for k, t in tensors.items()})
    (folder / "config.json").write_text(json.dumps(config))
    transformers.MiniMaxM3VLImageProcessor().save_pretrained(folder)
    return model.get_input_embeddings().weight


def test_the_published_folder_loads(build_dir, tmp_path):
    embeddings = save_target(tmp_path)
    with torch.device("meta"):
        folder = drafters.minimax(Drafter(PUBLISHED, embeddings, embeddings))
    shapes = {name: tensor.shape for name, tensor in folder.tensors.items()}
    types = dict.fromkeys(shapes, "BF16")
    for name in [name for name in shapes if name.endswith("_proj.weight")]:
        shapes[name + "_scale_inv"] = (shapes[name][0], shapes[name][1] // 32)
        types |= {name: "F8_E4M3", name + "_scale_inv": "U8"}
    size = sum(ELEMENT_BYTES[types[name]] * math.prod(shapes[name]) for name in shapes)
    assert (len(shapes), size) == (97, 2_301_852_674)

    path, file = tmp_path / "dspark", "model-00001-of-00001.safetensors"
    path.mkdir()
    write_sparse_safetensors(path / file, shapes, types)
    index = {"metadata": {"total_size": size}, "weight_map": dict.fromkeys(shapes, file)}
    (path / "model.safetensors.index.json").write_text(json.dumps(index))
    settings = folder.settings | {"quantization_config": MXFP8 | NVFP4}
    (path / "config.json").write_text(json.dumps(settings))
    (tmp_path / "tokens").write_bytes(bytes(4))
    result = run(build_dir / "tests" / "probe-dspark", tmp_path, path, "fast", tmp_path / "tokens")
    assert (result.returncode, result.stderr) == (0, "")
