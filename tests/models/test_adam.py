import subprocess
import sys

import torch

from pipeline.models.adam import Adam


def test_it_takes_the_steps_of_torchs_own_class():
    torch.manual_seed(0)
    inputs = torch.randn(30, 5)
    ours = [torch.randn(5, 3, requires_grad=True), torch.randn(2, requires_grad=True)]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    start = ours[0].detach().clone()

    def loss(weights):
        return (weights[0].T @ inputs.T - 1).square().sum()

    optimiser = Adam(ours, beta2=0.99, eps=1e-6)
    reference = torch.optim.Adam(theirs, 0.05, betas=(0.9, 0.99), eps=1e-6)
    for _ in range(20):
        optimiser.step(loss(ours), 0.05)
        reference.zero_grad()
        loss(theirs).backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)
    assert not torch.allclose(ours[0], start)


def test_it_leaves_the_compiler_unloaded():
    code = """if True:
        import sys, torch
        from pipeline.models.adam import Adam
        weight = torch.ones(2, requires_grad=True)
        Adam([weight]).step(weight.sum(), 0.1)
        print("torch._dynamo" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
