import pytest
import torch

from earmask._core.state import State
from earmask.models.networks import DNN
from earmask.training.optimizers import AdagradMomentum, Muon


def test_adagrad_with_momentum_retraces_the_reference(golden):
    reference = {name: array.float() for name, array in golden["optimiser"].items()}
    weights = [reference[f"w{n}_start"].clone().requires_grad_() for n in range(1, 5)]
    biases = [torch.zeros(len(weight), requires_grad=True) for weight in weights]
    optimizer = AdagradMomentum(weights + biases)
    for epoch in range(7):
        optimizer.schedule(epoch, progress=0)
        for x, target in zip(
            reference["x"][:16].split(8), reference["target"][:16].split(8), strict=True
        ):
            for weight, bias in zip(weights, biases, strict=True):
                logits = x @ weight.T + bias
                x = logits.relu()
            optimizer.zero_grad()
            (0.5 * (logits.sigmoid() - target).square().sum(1).mean()).backward()
            optimizer.step()
    for n, (weight, bias) in enumerate(zip(weights, biases, strict=True), 1):
        torch.testing.assert_close(weight, reference[f"w{n}_end"], atol=1e-6, rtol=0)
        torch.testing.assert_close(bias, reference[f"b{n}_end"].flatten(), atol=1e-6, rtol=0)


@pytest.mark.parametrize("shape", [(64, 32), (32, 96), (40,)])
def test_muon_steps_as_torchs_optimisers_do(shape, snr_db):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimizers = [
        Muon([ours], lr=0.01, weight_decay=0.1, warm_up=0.1, cool_down=0.1),
        torch.optim.Muon([theirs], lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
        if len(shape) == 2
        else torch.optim.AdamW([theirs], lr=0.01, betas=(0.9, 0.98), weight_decay=0),
    ]
    for _ in range(5):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert snr_db(theirs.detach() - start, ours.detach() - start) > 30


def test_muon_warms_up_and_cools_down():
    optimizer, rates = Muon([torch.zeros(3)], lr=1, weight_decay=0, warm_up=0.1, cool_down=0.5), []
    for progress in (0, 0.3, 0.75, 1):
        optimizer.schedule(0, progress)
        rates.append(optimizer.param_groups[0]["lr"])
    assert rates == pytest.approx([0.05, 1, 0.5, 0])


def test_dropout_keeps_the_mean_and_is_off_at_test_time():
    torch.manual_seed(0)
    network, x = DNN(5, 64, 256, 1, dropout=0.2), torch.randn(1, 5).expand(4000, 5)
    dropped, kept = network(x, State()), network.eval()(x, State())
    assert dropped.std(0).min() > 0.05
    torch.testing.assert_close(dropped.mean(0), kept[0], atol=0.03, rtol=0)
    assert float(
        (network.train()._drop(torch.ones(999, 101)) == 0).float().mean()
    ) == pytest.approx(0.2, abs=0.005)
