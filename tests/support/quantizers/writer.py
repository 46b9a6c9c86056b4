"""What all writers have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
import torch

Parts = dict[str, torch.Tensor]
"""A module's stored tensors, by what follows its name."""


@dataclass(frozen=True)
class Writer:
    type_name: str
    """What vlm calls the result."""
    config: dict[str, Any]
    """The value of `quantization_config`."""
    quantize: Callable[[torch.Tensor], tuple[Parts, torch.Tensor]]
    """From f32 weights to their stored form, and the f32 values that the library reads from it."""


def linear_of(weight: torch.Tensor) -> torch.nn.Linear:
    linear = torch.nn.Linear(1, 1, bias=False)
    linear.weight = torch.nn.Parameter(weight.clone(), requires_grad=False)
    linear.out_features, linear.in_features = weight.shape
    return linear


def ranges(weight: torch.Tensor, groups: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The least and the most in each row's groups, zero included. `groups` has each column's."""
    empty = weight.new_zeros(len(weight), int(groups.max()) + 1)
    index = groups.long().expand_as(weight)
    least = empty.scatter_reduce(1, index, weight, "amin")
    return least, empty.scatter_reduce(1, index, weight, "amax")


def writer_or_skip(make: Callable[..., Writer], *args: Any) -> Writer:
    try:
        return make(*args)
    except ImportError as error:
        pytest.skip(f"{error}: see tests/support/quantizers/requirements.txt")
