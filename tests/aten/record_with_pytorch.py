"""Write calls.jsonl: real PyTorch calls as its profiler records them, and what they returned.

    python3 record_with_pytorch.py > calls.jsonl

Nothing here uses opcost's formulas. `bytes` is the distinct addresses of the tensors that a call
reads plus the tensors that it returns. `flops` is twice the sum of a contraction's result on
operands that are all ones, without padding or bias.
"""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

aten = torch.ops.aten
FIELDS = ("Input Dims", "Input Strides", "Input type", "Concrete Inputs")


@dataclass
class Case:
    """One call. Keyword arguments are never read: they are options, or `out`."""

    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    unread: tuple[int, ...] = ()
    contraction: bool = False


def ones(*dims: int, dtype: Any = torch.float32) -> Any:
    return torch.ones(dims, dtype=dtype)


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for member in value for tensor in tensors_in(member)]
    return [value] if isinstance(value, torch.Tensor) else []


def distinct_bytes(tensor: Any) -> int:
    addresses = torch.arange(tensor.untyped_storage().nbytes())
    distinct = addresses.as_strided(tensor.shape, tensor.stride()).unique().numel()
    return int(distinct * tensor.element_size())


def expectation(case: Case, result: Any) -> dict[str, Any]:
    outputs = result if isinstance(result, tuple) else (result,)
    inputs = [arg for index, arg in enumerate(case.args) if index not in case.unread]
    expect: dict[str, Any] = {
        "bytes": sum(distinct_bytes(tensor) for tensor in tensors_in([inputs, outputs])),
        "output_dims": [None if output is None else list(output.shape) for output in outputs],
    }
    if case.contraction:
        expect["flops"] = 2 * sum(int(output.double().sum()) for output in tensors_in(outputs))
    return expect


def record(cases: list[Case]) -> list[dict[str, Any]]:
    results = []
    with torch.profiler.profile(record_shapes=True) as profile:
        for index, case in enumerate(cases):
            with torch.profiler.record_function(f"case {index}"):
                results.append(case.op(*case.args, **case.kwargs))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profile.export_chrome_trace(str(path))
        events = json.loads(path.read_text())["traceEvents"]
    events = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    firsts = [after for at, after in pairwise(events) if at["name"].startswith("case ")]
    return [
        {"name": event["name"]}
        | {key: event["args"][key] for key in FIELDS}
        | {"expect": expectation(case, result)}
        for case, result, event in zip(cases, results, firsts, strict=True)
    ]


def contractions() -> list[Case]:
    x, w, dy = ones(2, 6, 9, 7), ones(4, 6, 3, 2), ones(2, 4, 4, 6)
    zero = torch.zeros
    cases = [
        Case(aten.mm.out, (ones(3, 5), ones(7, 5).t()), {"out": ones(3, 7)}),
        Case(aten.bmm.out, (ones(3, 5).expand(2, 3, 5), ones(2, 5, 7)), {"out": ones(2, 3, 7)}),
        Case(aten.addmm.out, (zero(7), ones(3, 5), ones(5, 7)), {"out": ones(3, 7)}),
        Case(aten.addmm_, (zero(3, 7), ones(3, 5), ones(5, 7))),
        Case(aten.addmm, (ones(3, 7), ones(3, 5), ones(5, 7)), {"beta": 0.0}, unread=(0,)),
        Case(aten._addmm_activation, (zero(7), ones(3, 5), ones(5, 7))),
        Case(aten.baddbmm_, (zero(2, 3, 7), ones(2, 3, 5), ones(2, 5, 7))),
        Case(aten.addbmm, (zero(1, 1), ones(2, 3, 5), ones(2, 5, 7))),
        Case(aten.addmv_, (zero(3), ones(3, 5), ones(5))),
        Case(aten.mv, (ones(5, 3).t(), ones(5))),
        Case(aten.vdot, (ones(5), ones(5))),
        Case(aten.matmul, (ones(4, 1, 3, 5), ones(2, 5, 7))),
        Case(aten.linear, (ones(2, 3, 5), ones(5))),
        Case(aten._int_mm, (ones(3, 8, dtype=torch.int8), ones(8, 16, dtype=torch.int8))),
        Case(aten.conv1d, (ones(6, 9), ones(4, 3, 2), zero(4), [2], [0], [3], 2)),
        Case(aten.conv2d, (x, w)),
        Case(aten.conv_transpose2d, (x, ones(6, 2, 3, 2), None, [2, 3], [0, 0], [1, 0], 2, [1, 2])),
        Case(aten.mkldnn_convolution, (x, w, None, [0, 0], [2, 1], [1, 2], 1)),
        Case(aten._slow_conv2d_forward, (x, w, [3, 2], zero(4), [2, 1], [0, 0])),
        Case(aten.slow_conv_dilated2d, (x, w, [3, 2], None, [2, 1], [0, 0], [1, 2])),
        Case(aten._slow_conv2d_backward, (dy, x, w, [3, 2], [2, 1], [0, 0], [True, True, False])),
    ]
    geometry = ([0], [2, 1], [0, 0], [1, 1], False, [0, 0], 1)
    cases += [
        Case(aten.convolution_backward, (dy, x, w, *geometry, [True, False, False]), unread=(1,))
    ]
    for case in cases:
        case.contraction = True
    return cases


def elementwise() -> list[Case]:
    half, long, flags = torch.float16, torch.int64, ones(3, 1, dtype=torch.bool)
    return [
        Case(aten.add.out, (ones(3, 1), ones(5)), {"out": ones(3, 5, dtype=torch.float64)}),
        Case(aten.mul, (ones(3, 5, dtype=half), ones(dtype=torch.float64))),
        Case(aten.mul_, (ones(3, 5, dtype=half), ones(5))),
        Case(aten.add, (ones(3, dtype=torch.uint8), ones(3, dtype=torch.int8))),
        Case(aten.pow.Tensor_Scalar, (ones(3, dtype=torch.int16), 0.5)),
        Case(aten.div, (ones(3, dtype=long), ones(3, dtype=long))),
        Case(aten.div, (ones(3, dtype=long), ones(3, dtype=long)), {"rounding_mode": "floor"}),
        Case(aten.sqrt, (ones(3, dtype=torch.int8),)),
        Case(aten.ge.Scalar, (ones(3, 5), 1)),
        Case(aten.where, (flags, ones(5, dtype=half), ones())),
        Case(aten.masked_fill.Scalar, (ones(3, 5, dtype=half), flags, 2.0)),
        Case(aten.masked_fill_.Tensor, (ones(3, 5, dtype=half), flags, ones())),
        Case(aten.clamp.out, (ones(3, 5), 0.0, 6.0), {"out": ones(3, 5)}),
        Case(aten.addcdiv_, (ones(3, 5), ones(5), ones(3, 1))),
        Case(aten.relu_, (ones(3, 5),)),
        Case(aten.prelu, (ones(2, 3, 5), ones(3))),
        Case(aten.max.other, (ones(5), ones())),
        Case(aten.max.other, (ones(3, 5), ones(5))),
        Case(aten.gelu_backward, (ones(1).expand(3, 5), ones(3, 5))),
        Case(aten.tanh_backward.grad_input, (ones(3, 5), ones(3, 5)), {"grad_input": ones(3, 5)}),
        Case(aten.threshold_backward, (ones(3, 5), ones(3, 5), 0)),
        Case(aten.elu_backward, (ones(3, 5), 1.0, 1.0, 1.0, False, ones(3, 5))),
        Case(aten.native_dropout, (ones(3, 5), 0.5, True)),
        Case(aten.mse_loss, (ones(3, 5), ones(3, 5), 0)),
        Case(aten.mse_loss_backward, (ones(), ones(3, 5), ones(3, 5), 1)),
        Case(aten.binary_cross_entropy, (ones(3, 5), ones(3, 5), ones(5))),
        Case(aten.cross_entropy_loss, (ones(3, 5), ones(3, dtype=long), None, 0)),
    ]


def reductions() -> list[Case]:
    x, row, stats, channel = ones(2, 6, 5), ones(5), ones(2, 6, 1), ones(6)
    running = (ones(6), ones(6))
    return [
        Case(aten.sum, (ones(3, 5, dtype=torch.bool),)),
        Case(aten.sum, (x,), {"dtype": torch.float64}),
        Case(aten.sum.IntList_out, (x, [0, -1], True), {"out": ones(1, 6, 1)}),
        Case(aten.mean.dim, (x, [1])),
        Case(aten.prod.dim_int, (x, 1, True)),
        Case(aten.max.dim, (x, 1)),
        Case(aten.min, (x,)),
        Case(aten.amax, (x, [0, 2])),
        Case(aten.argmax, (x, -1)),
        Case(aten.any.dim, (x, 0, True)),
        Case(aten.var_mean.correction, (x, [1]), {"keepdim": True}),
        Case(aten.linalg_vector_norm, (x, 2, [2])),
        Case(aten.cumsum, (ones(3, 5, dtype=torch.int32), 1)),
        Case(aten.topk, (x, 2, 1)),
        Case(aten.sort.stable, (x,), {"stable": True, "dim": 1}),
        Case(aten.bucketize, (x, ones(9))),
        Case(aten.log_softmax.int, (ones(3, 5, dtype=torch.bfloat16), 0, torch.float32)),
        Case(aten._softmax_backward_data, (x, ones(2, 6, 5), 1, torch.float32)),
        Case(aten.layer_norm, (x, [6, 5], ones(6, 5))),
        Case(
            aten.native_layer_norm_backward,
            (x, x, [5], stats, stats, row, row, [True, False, True]),
            unread=(6,),
        ),
        Case(aten.rms_norm, (x, [5], row)),
        Case(aten.batch_norm, (x, channel, channel, *running, False, 0.1, 1e-5, False)),
        Case(aten.native_batch_norm, (x, channel, None, *running, True, 0.1, 1e-5), unread=(3, 4)),
        Case(
            aten.native_batch_norm_backward,
            (x, x, channel, *running, channel, channel, True, 1e-5, [False, True, True]),
            unread=(3, 4),
        ),
        Case(aten.native_group_norm, (x, channel, channel, 2, 6, 5, 3, 1e-5)),
        Case(
            aten.native_group_norm_backward,
            (x, x, ones(2, 3), ones(2, 3), channel, 2, 6, 5, 3, [True, True, True]),
        ),
    ]


def windows() -> list[Case]:
    x, dy = ones(2, 3, 9, 7), ones(2, 3, 4, 3)
    window = ([2, 2], [2, 2], [0, 0])
    indices = ones(2, 3, 4, 3, dtype=torch.int64)
    return [
        Case(aten.max_pool2d_with_indices, (x, [3, 2], [2, 2], [1, 0], [1, 1], True)),
        Case(aten.max_pool1d, (ones(3, 8), [2])),
        Case(aten.avg_pool3d, (ones(2, 3, 4, 6, 8), [2, 3, 4])),
        Case(
            aten.max_pool2d_with_indices_backward,
            (dy, x, *window, [1, 1], False, indices),
            unread=(1,),
        ),
        Case(aten.avg_pool2d_backward, (dy, x, *window, False, True, None), unread=(1,)),
        Case(aten.adaptive_max_pool2d, (x, [4, 3])),
        Case(aten._adaptive_avg_pool2d_backward, (dy, x), unread=(1,)),
        Case(aten.upsample_bilinear2d, (x, [18, 15], False)),
        Case(aten.upsample_nearest2d_backward, (x, [9, 7], [2, 3, 4, 3])),
        Case(aten.upsample_nearest2d.vec, (x, None, [1.5, 2.0])),
    ]


def movement() -> list[Case]:
    x, half = ones(3, 5), torch.float16
    rows = torch.tensor([2, 0, 1])
    return [
        Case(aten._to_copy, (x,), {"dtype": half}),
        Case(aten.to.dtype, (x, half)),
        Case(aten.to.other, (x, ones(2, dtype=half)), unread=(1,)),
        Case(aten.reshape, (x.t(), [15])),
        Case(aten.contiguous, (x.t(),)),
        Case(aten.copy_, (ones(3, 5, dtype=half), ones(5)), unread=(0,)),
        Case(aten.stack, ([x, x, x], -1)),
        Case(aten.cat, ([ones(3, size) for size in range(1, 21)] + [ones(0)], 1)),
        Case(aten.constant_pad_nd, (x, [1, 2, 0, 4])),
        Case(aten.repeat, (x, [2, 1, 3])),
        Case(aten.diff, (x, 1, -1, ones(3, 2))),
        Case(aten.select_backward, (x, [3, 4, 5], 1, 2)),
        Case(aten.slice_backward, (x, [3, 10], 1, 0, 10, 2)),
        Case(aten.zeros, ([3, 5],), {"dtype": half}),
        Case(aten.ones.out, ([3, 5],), {"out": ones(3, 5, dtype=half)}),
        Case(aten.full, ([3, 5], 7)),
        Case(aten.new_zeros, (ones(2, dtype=half), [3, 5]), unread=(0,)),
        Case(aten.ones_like, (x,), {"dtype": torch.int8}, unread=(0,)),
        Case(aten.fill_.Scalar, (ones(3, 5), 2), unread=(0,)),
        Case(aten.arange.start_step, (1, 10, 4)),
        Case(aten.arange, (2.5,)),
        Case(aten.index_select, (x, 0, rows)),
        Case(aten.embedding_dense_backward, (x, rows, 11, -1, False)),
    ]


if __name__ == "__main__":
    for line in record(contractions() + elementwise() + reductions() + windows() + movement()):
        print(json.dumps(line, separators=(",", ":")))
