"""MiniMax-M3 against transformers, from each form in which it is stored."""

import copy

import numpy as np
import pytest
import torch
import transformers
from support.converter import convert, source_tree
from support.latent_models import edit_text_config, read_tensors, write_tensors
from support.minimax import TOWER, MiniMax
from support.minimax_gguf import decoder_of, write_projector
from support.random_models import edit_json
from support.references import EXACT_TOLERANCE, draw_picture, open_rgb
from transformers.models.minimax_m3_vl.image_processing_minimax_m3_vl import smart_resize

# Nothing repeats, so no two blocks tie.
LONG_QUESTION = " ".join(str(number**3) for number in range(400))


def test_the_makers_configuration_and_transformers(minimax, published, text_error, tmp_path):
    assert text_error(published, minimax) <= EXACT_TOLERANCE
    assert text_error(minimax.save(tmp_path), minimax) <= EXACT_TOLERANCE


@pytest.mark.parametrize(
    "mistake", [{"index_topk_blocks": 64}, {"swiglu_limit": 100}, {"swiglu_alpha": 1}], ids=str
)
def test_the_weights_would_show_a_mistake(minimax, text_error, tmp_path, mistake):
    edit_text_config(minimax.save(tmp_path), **mistake)
    assert text_error(tmp_path, minimax) > 10 * EXACT_TOLERANCE


@pytest.mark.parametrize(
    "sparse",
    [
        {"sparse_attention_freq": [0, 1, 1]},
        {"sparse_local_block": 0},
        {"sparse_local_block": 2, "sparse_block_size": 7, "sparse_topk_blocks": 4},
    ],
    ids=["as in M3", "no local block", "two odd local blocks"],
)
def test_other_indexers(text_error, tmp_path, sparse):
    reference = MiniMax.make(**sparse)
    assert text_error(reference.publish(tmp_path / "model"), reference) <= EXACT_TOLERANCE
    path = decoder_of(reference.model).write(tmp_path / "m.gguf", reference.tokenizer)
    assert text_error(path, reference) <= EXACT_TOLERANCE


def test_blocks_of_the_published_size(text_error, tmp_path):
    reference = MiniMax.make(sparse_block_size=128, sparse_topk_blocks=16)
    questions = [LONG_QUESTION[:2040], LONG_QUESTION[:2700]]
    assert text_error(reference.publish(tmp_path), reference, questions, 16) <= EXACT_TOLERANCE


def test_the_names_that_transformers_has_in_memory(minimax, picture_error, text_error, tmp_path):
    whole = minimax.save(tmp_path / "whole")
    write_tensors(whole, minimax.model.state_dict())
    assert picture_error(whole, minimax, [draw_picture(tmp_path, 90, 60)]) <= EXACT_TOLERANCE

    alone = transformers.MiniMaxM3VLForCausalLM(minimax.model.config.text_config)
    alone.model, alone.lm_head = minimax.model.model.language_model, minimax.model.lm_head
    alone.save_pretrained(tmp_path / "text")
    minimax.tokenizer.save_pretrained(tmp_path / "text")
    assert text_error(tmp_path / "text", minimax) <= EXACT_TOLERANCE


def test_gains_in_bf16_lose_nothing_to_the_added_one(minimax, text_error, tmp_path):
    tensors = read_tensors(minimax.publish(tmp_path))
    write_tensors(tmp_path, {name: weights.bfloat16() for name, weights in tensors.items()})
    assert text_error(tmp_path, minimax) <= EXACT_TOLERANCE


@pytest.mark.parametrize("nvfp4", [False, True], ids=["M3-MXFP8", "M3.1-Flash"])
def test_quantized_releases_in_memory_and_from_disk(minimax, text_error, probe, tmp_path, nvfp4):
    reference = minimax.publish_quantized(tmp_path, nvfp4=nvfp4)
    assert text_error(tmp_path, reference) <= EXACT_TOLERANCE
    [(verdict, reads_in_memory, reads)] = probe("stream", tmp_path)
    assert (verdict, reads_in_memory) == ("same", "0")
    assert int(reads) > 40


def test_a_gguf_that_does_not_list_its_sparse_layers(minimax, text_error, tmp_path):
    """The dense layer has an indexer too."""
    file = decoder_of(minimax.model)
    file.keys["attention.indexer.types"] = None
    assert text_error(file.write(tmp_path / "m", minimax.tokenizer), minimax) <= EXACT_TOLERANCE


# Neither is square, and the pair must not see each other in the tower.
@pytest.mark.parametrize("sizes", [[(300, 190)], [(150, 100), (20, 47)]], ids=str)
def test_pictures(minimax, published, picture_error, tmp_path, sizes):
    pictures = [draw_picture(tmp_path, *size) for size in sizes]
    assert picture_error(published, minimax, pictures) <= EXACT_TOLERANCE
    write_projector(tmp_path / "mmproj.gguf", minimax.model)
    path = decoder_of(minimax.model).write(tmp_path / "model.gguf", minimax.tokenizer)
    assert picture_error(path, minimax, pictures) <= EXACT_TOLERANCE


def test_a_tower_with_other_heads(picture_error, tmp_path):
    reference = MiniMax.make(tower=TOWER | {"hidden_size": 40})
    pictures = [draw_picture(tmp_path, 90, 160)]
    assert picture_error(reference.save(tmp_path / "m"), reference, pictures) <= EXACT_TOLERANCE


def test_sizes(published, probe):
    random = np.random.default_rng(0)
    sizes = [(1024, 768), (1920, 1080), (640, 480), (98, 70), (20, 20), (1, 200), (4000, 20)]
    drawn = np.exp(random.uniform(0, np.log(9000), (600, 2))).astype(int).tolist()
    sizes += [size for size in drawn if max(size) <= 200 * min(size)]
    found = np.array(probe("plan", published, *np.ravel(sizes)), int).tolist()
    assert [tokens for *_, tokens in found[:5]] == [540, 576, 391, 8, 4]
    expected = [smart_resize(height, width, 28, 3136, 451584) for width, height in sizes]
    assert [(height, width) for width, height, _ in found] == expected


@pytest.mark.parametrize(
    ("size", "budget"),
    [
        ((140, 84), {}),
        ((47, 31), {}),
        ((1000, 731), {}),
        ((90, 700), {"max_pixels": 20000}),
        ((90, 60), {"size": {"shortest_edge": 30000, "longest_edge": 90000}}),
    ],
    ids=str,
)
def test_pixels(minimax, view_bytes, tmp_path, size, budget):
    folder = minimax.save(tmp_path / "model")
    edit_json(folder / "preprocessor_config.json", **budget)
    picture = draw_picture(tmp_path, *size)
    processor = transformers.MiniMaxM3VLImageProcessor.from_pretrained(folder)
    pixels = torch.tensor(np.array(open_rgb(picture))).permute(2, 0, 1)
    expected = processor.resize(pixels, processor.size, processor.resample, 28)
    assert np.array_equal(view_bytes(folder, picture), expected.permute(1, 2, 0).flatten())


def test_files_from_llama_cpp(minimax, text_error, picture_error, probe, tmp_path):
    """With the makers' own template."""
    tokenizer = copy.deepcopy(minimax.tokenizer)
    tokenizer.chat_template = (source_tree() / "models/templates/MiniMax-M3.jinja").read_text()
    plain = MiniMax(minimax.model, tokenizer, minimax.config)
    m3, m31 = plain.publish(tmp_path / "m3"), tmp_path / "m31"
    quantized = plain.publish_quantized(m31, nvfp4=True)
    convert(
        [m3, "--outtype", "f32", "--outfile", m3 / "model.gguf"],
        [m3, "--outtype", "f32", "--outfile", m3 / "mmproj.gguf", "--mmproj"],
        [m31, "--outtype", "f32", "--outfile", m31 / "model.gguf"],
        splitter="minimax-m2",
    )
    assert text_error(m3 / "model.gguf", plain) <= EXACT_TOLERANCE
    pictures = [draw_picture(tmp_path, 150, 100)]
    assert picture_error(m3 / "model.gguf", plain, pictures) <= EXACT_TOLERANCE
    assert text_error(m31 / "model.gguf", quantized) <= EXACT_TOLERANCE
    assert probe("stream", m31 / "model.gguf")[0][0] == "same"
