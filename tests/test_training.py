import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

from gencner.system import hardware
from gencner.training import Run, train


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ({"avx512_f": True, "avx512_bf16": True}, torch.bfloat16),
        ({"avx512_f": True, "avx512_bf16": False}, torch.float32),
        ({"neon": True}, torch.float32),
    ],
)
def test_a_cpu_trains_in_bfloat16_only_with_instructions_for_it(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert hardware.training_dtype() == expected
    assert hardware.generator_dtype() == torch.float32


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_each_number_format_learns_and_keeps_the_weights_in_float32(monkeypatch, dtype):
    monkeypatch.setattr(hardware, "training_dtype", lambda: dtype)
    torch.manual_seed(0)
    model = nn.Linear(2, 1, bias=False).to(hardware.device())
    formats = set()

    def loss_of(batch):
        output = model(batch)[:, 0]
        formats.add(output.dtype)
        return mse_loss(output.float(), 2 * batch[:, 0] - batch[:, 1])

    batches = list(torch.randn(200, 16, 2, device=hardware.device()))
    train(model, [(0.1, list(model.parameters()))], batches, loss_of, Run())
    assert formats == {dtype}
    torch.testing.assert_close(model.weight.cpu(), torch.tensor([[2.0, -1.0]]), atol=0.02, rtol=0)


def test_float16_resumes_with_the_loss_scale_that_it_had_found(monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "training_dtype", lambda: torch.float16)
    monkeypatch.setattr("gencner.training.CHECKPOINT_SECONDS", 0)
    torch.manual_seed(0)
    batches = list(torch.randn(30, 16, 2, device=hardware.device()))

    def trained(run):
        torch.manual_seed(0)
        model = nn.Linear(2, 1).to(hardware.device())

        def loss_of(batch):  # its gradients overflow at the first scales
            return mse_loss(model(batch)[:, 0].float(), 50 * batch[:, 0])

        train(model, [(0.1, list(model.parameters()))], batches, loss_of, run)
        return model.weight

    def stop_midway(done, total, loss):
        if done == 15:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        trained(Run(checkpoint=tmp_path / "checkpoint", on_step=stop_midway))
    assert torch.equal(trained(Run(checkpoint=tmp_path / "checkpoint")), trained(Run()))
