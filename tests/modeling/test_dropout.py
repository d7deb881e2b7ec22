"""The CPU's dropout, which takes four draws from each random number."""

import pytest
import torch

from hf_slu.core.models.layers.features import Dropout


@pytest.mark.parametrize("probability", [0.05, 0.3, 0.9])
def test_each_of_a_numbers_draws_drops_its_share_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    values = Dropout(probability)(torch.ones(100_000, 4))
    assert values.unique().tolist() == pytest.approx([0, 1 / (1 - probability)])

    is_dropped = (values == 0).float()
    assert is_dropped.mean(0).tolist() == pytest.approx([probability] * 4, abs=0.005)
    torch.testing.assert_close(is_dropped.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (3, 5, 7)])
def test_any_shape_and_type_is_kept(shape):
    values = Dropout(0.5)(torch.ones(shape, dtype=torch.bfloat16))
    assert (values.shape, values.dtype) == (shape, torch.bfloat16)
