"""The engine's drafts against PyTorch's. A wrong drafter changes no answer, so only these tell."""

from dataclasses import dataclass, replace

import pytest
import torch
from support import converter, drafters
from support.drafters import Type, random_drafter, write_gguf
from support.minimax import MXFP8, NVFP4, to_mxfp8
from support.programs import run
from support.references import EXACT_TOLERANCE
from train_dspark import Taps

# Around a window of 20, a page's end, the most rows that wait, and attention's blocks of keys.
PLACES = [1, 2, 5, 17, 19, 20, 21, 61, 64, 65, 254, 270, 1342, 1360, 3000]
CANDIDATES = 64
SOME_TOKENS = torch.arange(264)[torch.arange(264) % 7 > 3]
WINDOWS = {"windows": (20, None)}
MINIMAX = {"minimax": True, "windows": (20, 20)}
DFLASH = {"rank": 0, "confidence": False, "from_anchor": False}


@dataclass(frozen=True)
class Drafts:
    """Each is [places, drafts, ...]."""

    tokens: torch.Tensor
    confidences: torch.Tensor
    rows: torch.Tensor
    logits: torch.Tensor


@pytest.fixture(scope="module")
def text(target, tmp_path_factory):
    """Random tokens, among them the mask's; a file of them; and the model's taps."""
    ids = torch.randint(264, (PLACES[-1] + 1,), generator=torch.Generator().manual_seed(0))
    path = tmp_path_factory.mktemp("text") / "tokens"
    ids.int().numpy().tofile(path)
    taps = Taps(target.model.model, drafters.small_config().taps)
    target.model.model(ids[None])
    return ids, path, taps.rows()


@pytest.fixture
def probe(build_dir, target, text):
    def drafts(path, precision="exact"):
        program = build_dir / "tests" / "probe-dspark"
        result = run(program, target.folder, path, precision, text[1], *PLACES)
        assert result.returncode == 0, result.stderr
        lines = [list(map(float, line.split())) for line in result.stdout.splitlines()]
        alone, forked = torch.tensor(lines).view(2, len(PLACES), -1, len(lines[0]))
        assert torch.equal(alone, forked)
        return Drafts(
            alone[..., 0].long(), alone[..., 1], alone[..., 2::2].long(), alone[..., 3::2]
        )

    return drafts


@pytest.fixture
def reference(text):
    """Base logits, logits and confidences, with the chain fed the engine's drafts."""

    def predict(drafter, drafts):
        ids, _, taps = text
        places = torch.tensor(PLACES)
        hidden = drafter(taps, ids[None, places], places[None])[0]
        previous = torch.cat([ids[places, None], drafts.tokens[:, :-1]], 1)
        return drafter.base_logits(hidden), *drafter.predict(hidden, previous)

    return predict


@pytest.fixture
def check(probe, reference):
    def compare(drafter, path):
        drafts = probe(path)
        assert drafts.rows.shape == (len(PLACES), drafter.config.drafts, CANDIDATES)
        base, logits, confidences = reference(drafter, drafts)
        logits = logits.gather(-1, drafts.rows)
        assert (drafts.logits - logits).abs().max() < EXACT_TOLERANCE

        best_base = base.gather(-1, drafts.rows).sort(descending=True).values
        assert (best_base - base.topk(CANDIDATES).values).abs().max() < EXACT_TOLERANCE
        best = drafts.rows.gather(-1, drafts.logits.argmax(-1, keepdim=True))[..., 0]
        assert torch.equal(drafts.tokens, drafter.tokens[best])
        chances = logits.softmax(-1).amax(-1) if confidences is None else confidences.sigmoid()
        assert (drafts.confidences - chances).abs().max() < EXACT_TOLERANCE

    return compare


@pytest.mark.parametrize(
    ("layout", "changes", "settings"),
    [
        (drafters.deepspec, {}, {}),
        (drafters.deepspec, {"markov": "gated"}, {}),
        (drafters.deepspec, {"markov": "rnn"}, {}),
        (drafters.deepspec, {"confidence_with_markov": False}, {}),
        (drafters.deepspec, {"confidence": False}, {}),
        (drafters.deepspec, DFLASH | {"from_anchor": True}, {}),
        (drafters.deepspec, {"causal": (True, True)}, {"is_causal": True}),
        (drafters.deepspec, WINDOWS | {"causal": (True, False)}, {}),
        (drafters.deepspec, WINDOWS, {"is_causal": False}),
        (drafters.deepspec, {"windows": (3, 3)}, {"is_causal": False}),
        (drafters.specforge, {}, {}),
        (drafters.specforge, {}, {"architectures": ["Lfm2DSparkDraftModel"]}),
        (drafters.specforge, {"from_anchor": False}, {"sample_from_anchor": False}),
        # Inherited from a target, and unused.
        (drafters.specforge, {}, {"partial_rotary_factor": 0.25}),
        (drafters.z_lab, DFLASH, {}),
        (drafters.z_lab, DFLASH | {"block_size": 16}, {}),
        (drafters.speculators, {}, {}),
        (drafters.speculators, {"from_anchor": False}, {"sample_from_anchor": None}),
        (drafters.speculators, {"tokens": SOME_TOKENS}, {}),
        (drafters.speculators, WINDOWS, {}),
        (drafters.speculators, WINDOWS | {"causal": (True, False)}, {}),
        (drafters.minimax, MINIMAX, {}),
    ],
)
def test_each_publishers_folder(check, target, tmp_path, layout, changes, settings):
    drafter = random_drafter(target.model, **changes)
    folder = layout(drafter)
    folder.settings |= settings
    check(drafter, folder.save(tmp_path))


def test_settings_inside_dflash_config(check, target, tmp_path):
    drafter = random_drafter(target.model, **DFLASH, windows=(20, 20), causal=(False, False))
    folder = drafters.z_lab(drafter)
    inside = {"block_size": folder.settings.pop("block_size"), "causal": False}
    folder.settings["dflash_config"] |= inside | {"use_swa": True, "swa_window_size": 20}
    folder.settings |= {"layer_types": None, "sliding_window": None}
    check(drafter, folder.save(tmp_path))


def test_rope_that_turns_neighbours(check, target, tmp_path):
    drafter = random_drafter(target.model)
    folder = drafters.deepspec(drafter)
    folder.settings["rope_is_neox_style"] = False
    for name, weights in folder.tensors.items():
        if "self_attn.q" in name or "self_attn.k" in name:
            order = torch.arange(len(weights)).view(-1, 2, 16).transpose(1, 2).flatten()
            folder.tensors[name] = weights[order]
    check(drafter, folder.save(tmp_path))


def test_its_own_embeddings_and_head_are_used(check, target, tmp_path):
    drafter = random_drafter(target.model)
    drafter.embeddings, drafter.head = drafter.embeddings.flip(0), drafter.head.flip(1)
    check(drafter, drafters.deepspec(drafter).save(tmp_path))


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({}, Type.F32),
        ({}, Type.Q4_0),
        ({"markov": "rnn"}, Type.F16),
        ({"from_anchor": False, "tokens": SOME_TOKENS}, Type.Q8_0),
        (WINDOWS | {"causal": (True, True)}, Type.F32),
        (DFLASH, Type.F32),
        (MINIMAX, Type.BF16),
    ],
)
def test_gguf(check, target, tmp_path, changes, kind):
    drafter = random_drafter(target.model, **changes)
    check(drafter, write_gguf(tmp_path / "drafter.gguf", drafter, kind))


@pytest.mark.full
def test_files_from_llama_cpps_converter(check, target, tmp_path):
    cases = {
        drafters.deepspec: {},
        drafters.z_lab: DFLASH,
        drafters.speculators: WINDOWS | {"tokens": SOME_TOKENS},
        drafters.minimax: MINIMAX,
    }
    made, commands = {}, []
    for layout, changes in cases.items():
        drafter, file = random_drafter(target.model, **changes), tmp_path / f"{len(made)}.gguf"
        made[file] = drafter
        folder = layout(drafter).save(tmp_path / layout.__name__)
        flags = ["--target-model-dir", target.folder, "--outtype", "f32", "--outfile", file]
        commands.append([folder, *flags])
    converter.convert(*commands)
    for file, drafter in made.items():
        check(drafter, file)


@pytest.mark.parametrize("causal", [False, True])
def test_the_first_row_sees_the_last_unless_causal(probe, target, tmp_path, causal):
    drafter = random_drafter(target.model)
    first_logits = []
    for size in (4, 5):
        drafter.config = replace(drafter.config, block_size=size)
        folder = drafters.deepspec(drafter)
        folder.settings["is_causal"] = causal
        first_logits.append(probe(folder.save(tmp_path / str(size))).logits[:, 0])
    assert torch.equal(*first_logits) == causal


def in_mxfp8(drafter):
    """MiniMax's folder as it is published. Also gives `drafter` the weights that it holds."""
    folder = drafters.minimax(drafter)
    folder.settings["quantization_config"] = MXFP8 | NVFP4
    for name, weights in list(folder.tensors.items()):
        if name.endswith("_proj.weight"):
            parts, values = to_mxfp8(weights)
            weights.copy_(values)
            folder.tensors |= {name + suffix: part for suffix, part in parts.items()}
    return folder


def test_minimax_in_mxfp8(check, target, tmp_path):
    drafter = random_drafter(target.model, **MINIMAX)
    check(drafter, in_mxfp8(drafter).save(tmp_path))


@pytest.mark.parametrize(("layout", "changes"), [(drafters.specforge, {}), (in_mxfp8, MINIMAX)])
def test_fast_drafts_have_weights_of_4_bits(probe, reference, target, tmp_path, layout, changes):
    drafter = random_drafter(target.model, **changes)
    drafts = probe(layout(drafter).save(tmp_path), "fast")

    def error():
        logits = reference(drafter, drafts)[1]
        return (drafts.logits - logits.gather(-1, drafts.rows)).std() / logits.std()

    unrounded = error()
    parts = ("q_proj", "o_proj", "mlp")
    rounded = [t for name, t in drafter.named_parameters() if any(part in name for part in parts)]
    for weights in [drafter.head, *rounded]:
        blocks = weights.view(-1, 32)
        low, high = blocks.aminmax(dim=1, keepdim=True)
        step = torch.where(high > -low, high, low) / -8
        blocks.copy_(((blocks * (1 / step) + 8.5).floor().clamp(0, 15) - 8) * step)
    assert error() < 0.03 < unrounded
