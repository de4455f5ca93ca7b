import pytest
import torch

from hetvec.models.gnn.dropout import dropout


@pytest.mark.parametrize("rate", [0.001, 0.2, 0.5])
def test_every_column_is_dropped_at_the_rate_and_keeps_its_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(40_001, 8)
    out = dropout(x, rate, training=True)

    torch.testing.assert_close((out == 0).float().mean(0), x[0] * rate, atol=0.015, rtol=0)
    torch.testing.assert_close(out.mean(0), x[0], atol=0.02, rtol=0)
    assert torch.equal(dropout(x, rate, training=False), x)
