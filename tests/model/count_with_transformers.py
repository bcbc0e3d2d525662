"""Fills in the expected counts of cases.json by running each config in transformers.

    python tests/model/count_with_transformers.py tests/model/cases.json

It needs torch and transformers, which the tests themselves do not. Matmul FLOPs are the `mm` and
`addmm` calls that FlopCounterMode sees. Attention FLOPs come from the unmasked pairs in the masks
that the model builds. Cases with no `runs` give only their parameters, on the meta device.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode
from transformers.masking_utils import AttentionMaskInterface, eager_mask

Json = dict[str, Any]

TOWERS = ("vision_", "visual.", "audio_tower", "embed_audio", "embed_vision", "_projector.")


class PairCounter:
    """An attention function that counts what its masks leave."""

    def __init__(self) -> None:
        self.forward = 0
        self.backward = 0

    def __call__(
        self,
        module: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        mask: torch.Tensor | None,
        **options: Any,
    ) -> tuple[torch.Tensor, None]:
        group = query.shape[1] // key.shape[1]
        scores = query @ key.repeat_interleave(group, 1).transpose(2, 3)
        seen = torch.ones_like(scores, dtype=torch.bool)
        if mask is not None:
            seen &= mask == 0
        if options.get("indices") is not None:  # Those that sparse attention's indexer chose.
            chosen = options["indices"][..., None] == torch.arange(key.shape[2])
            seen &= chosen.any(-2)[:, None]
        pairs = int(seen.sum())
        self.forward += 2 * pairs * (query.shape[3] + value.shape[3])
        self.backward += 2 * pairs * (3 * query.shape[3] + 2 * value.shape[3])
        return (scores @ value.repeat_interleave(group, 1)).transpose(1, 2).contiguous(), None


def build(config: Json) -> Any:
    if config["model_type"] == "kimi_k2":
        config = config | {"model_type": "deepseek_v3"}
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.json").write_text(json.dumps(config))
        loaded = transformers.AutoConfig.from_pretrained(folder)
    options = {"attn_implementation": "counted", "experts_implementation": "eager"}
    if "architectures" in config and hasattr(transformers, config["architectures"][0]):
        return getattr(transformers, config["architectures"][0])._from_config(loaded, **options)
    if config["model_type"] in ("bert", "roberta"):
        return transformers.AutoModelForMaskedLM.from_config(loaded, **options)
    return transformers.AutoModelForCausalLM.from_config(loaded, **options)


def inputs_of(model: Any, run: Json, length: int) -> Json:
    """The inputs of a run, with so many tokens for the main stack."""
    config = model.config
    batch = run["batch"]
    inputs = {}
    if config.model_type in ("vit", "clip", "clip_vision_model"):
        vision = getattr(config, "vision_config", config)
        side = vision.image_size
        size = (side, side) if isinstance(side, int) else side
        inputs["pixel_values"] = torch.randn(batch, vision.num_channels, *size)
        if config.model_type != "clip" or "Classification" in type(model).__name__:
            return inputs
    if config.model_type == "whisper":
        frames = 2 * config.max_source_positions
        inputs["input_features"] = torch.randn(batch, config.num_mel_bins, frames)
        if "encoder_seq" not in run:
            return inputs
    vocab = config.get_text_config().vocab_size
    if config.model_type == "t5" and "encoder_seq" in run:
        inputs["input_ids"] = torch.randint(3, vocab, (batch, run["encoder_seq"]))
        inputs["input_ids"][:, -1] = config.eos_token_id
    name = "decoder_input_ids" if "encoder_seq" in run else "input_ids"
    return inputs | {name: torch.randint(3, vocab, (batch, length))}


def llama4_expert_flops(model: Any, run: Json) -> int:
    """Llama 4 runs every expert on every token, in a `bmm`; the chosen ones count."""
    banks = [part for part in model.modules() if type(part).__name__ == "Llama4TextExperts"]
    each = sum(weight[0].numel() for bank in banks for weight in bank.parameters())
    chosen = model.config.get_text_config().num_experts_per_tok if banks else 0
    return int(2 * run["batch"] * run["seq"] * chosen * each * (3 if run.get("train") else 1))


def cached_values(cache: Any) -> int:
    """A sliding layer counts with its whole window, of which transformers keeps all but one."""
    if hasattr(cache, "cross_attention_cache"):
        return sum(map(cached_values, (cache.self_attention_cache, cache.cross_attention_cache)))
    total = 0
    for layer in cache.layers:
        for name, held in vars(layer).items():
            for tensor in held.values() if isinstance(held, dict) else [held]:
                if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
                    continue
                slides = name in ("keys", "values") and layer.is_sliding and tensor.numel() > 0
                total += tensor.numel()
                if slides and layer.cumulative_length >= layer.sliding_window:
                    total += tensor[:, :, 0].numel()
    return total


def count_run(model: Any, counter: PairCounter, run: Json) -> None:
    inputs = inputs_of(model, run, run["seq"])
    if run.get("past"):
        first = model(**inputs_of(model, run, run["past"]), use_cache=True)
        cache_key = next(key for key in first if key.endswith(("cache", "past_key_values")))
        inputs |= {cache_key: first[cache_key], "use_cache": True}
        if "encoder_seq" in run:
            inputs["encoder_outputs"] = (first.encoder_last_hidden_state,)
    counter.forward = counter.backward = 0
    with FlopCounterMode(display=False) as mode:
        outputs = model(**inputs)
        if run.get("train"):
            sums = [out.sum() for out in outputs.values() if isinstance(out, torch.Tensor)]
            torch.stack(sums).sum().backward()
    if run.get("past"):
        run["cached_values"] = cached_values(outputs[cache_key])
    by_op = mode.get_flop_counts()["Global"]
    run["matmul"] = by_op.get(torch.ops.aten.mm, 0) + by_op.get(torch.ops.aten.addmm, 0)
    run["matmul"] += llama4_expert_flops(model, run)
    if type(model).__name__ == "CLIPModel":  # Every image with every text is left out.
        products = 3 if run.get("train") else 1
        run["matmul"] -= products * 2 * run["batch"] ** 2 * model.config.projection_dim
    run["attention"] = counter.forward + (counter.backward if run.get("train") else 0)


def count_case(case: Json, counter: PairCounter) -> None:
    with torch.device("cpu" if case["runs"] else "meta"):
        model = build(case["config"]).eval()
    sizes = {name: weight.numel() for name, weight in model.named_parameters()}
    case["parameters"] = sum(sizes.values())
    if hasattr(model.config, "text_config") and model.config.model_type != "clip":
        case["all_parameters"] = case["parameters"]
        case["parameters"] -= sum(sizes[name] for name in sizes if any(t in name for t in TOWERS))
    for run in case["runs"]:
        count_run(model, counter, run)


def main() -> None:
    path = Path(sys.argv[1])
    cases = json.loads(path.read_text())
    counter = PairCounter()
    transformers.AttentionInterface.register("counted", counter)
    AttentionMaskInterface.register("counted", eager_mask)
    for case in cases:
        count_case(case, counter)
    path.write_text("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]\n")


if __name__ == "__main__":
    main()
