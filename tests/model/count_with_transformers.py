"""Fills in the expected counts of cases.json by running each config in transformers.

    python tests/model/count_with_transformers.py tests/model/cases.json

It needs torch and transformers, which the tests themselves do not. Linear FLOPs are the `mm` and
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
        **_: object,
    ) -> tuple[torch.Tensor, None]:
        group = query.shape[1] // key.shape[1]
        scores = query @ key.repeat_interleave(group, 1).transpose(2, 3)
        pairs = scores.numel() if mask is None else int((mask == 0).expand_as(scores).sum())
        self.forward += 2 * pairs * (query.shape[3] + value.shape[3])
        self.backward += 2 * pairs * (3 * query.shape[3] + 2 * value.shape[3])
        return (scores @ value.repeat_interleave(group, 1)).transpose(1, 2).contiguous(), None


def build(config: Json) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.json").write_text(json.dumps(config))
        loaded = transformers.AutoConfig.from_pretrained(folder)
    options = {"attn_implementation": "counted", "experts_implementation": "eager"}
    if "architectures" in config and hasattr(transformers, config["architectures"][0]):
        return getattr(transformers, config["architectures"][0])._from_config(loaded, **options)
    if config["model_type"] == "bert":
        return transformers.AutoModelForMaskedLM.from_config(loaded, **options)
    return transformers.AutoModelForCausalLM.from_config(loaded, **options)


def count_run(model: Any, counter: PairCounter, run: Json) -> None:
    def tokens(length: int) -> torch.Tensor:
        return torch.randint(3, model.config.vocab_size, (run["batch"], length))

    cache = {}
    if run.get("past"):
        cache["past_key_values"] = model(tokens(run["past"]), use_cache=True).past_key_values
    counter.forward = counter.backward = 0
    with FlopCounterMode(display=False) as mode:
        outputs = model(tokens(run["seq"]), **cache)
        if run.get("train"):
            sums = [out.sum() for out in outputs.values() if isinstance(out, torch.Tensor)]
            torch.stack(sums).sum().backward()
    by_op = mode.get_flop_counts()["Global"]
    run["matmul"] = by_op.get(torch.ops.aten.mm, 0) + by_op.get(torch.ops.aten.addmm, 0)
    run["attention"] = counter.forward + (counter.backward if run.get("train") else 0)


def main() -> None:
    path = Path(sys.argv[1])
    cases = json.loads(path.read_text())
    counter = PairCounter()
    transformers.AttentionInterface.register("counted", counter)
    AttentionMaskInterface.register("counted", eager_mask)
    for case in cases:
        with torch.device("cpu" if case["runs"] else "meta"):
            model = build(case["config"]).eval()
        case["parameters"] = sum(weight.numel() for weight in model.parameters())
        for run in case["runs"]:
            count_run(model, counter, run)
    path.write_text("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]\n")


if __name__ == "__main__":
    main()
