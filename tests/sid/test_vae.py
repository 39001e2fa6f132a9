import numpy as np
import pytest
import torch

from wherenext.errors import InputError
from wherenext.sid import Autoencoding, Tokenizer, Tokenizing
from wherenext.sid.vae import RqVae, revive

SMALL = {"steps": 40, "width": 32, "latent": 8, "batch_size": 64}


def fit(catalogue, **changes):
    return Tokenizer.fit_encode(
        catalogue.vectors, settings=Tokenizing(name="rq-vae", codes=(8, 8), vae=SMALL | changes)
    )


def test_the_loss_and_its_gradients_are_those_of_equations_1_to_6():
    torch.manual_seed(0)
    model, vector = RqVae(6, (4, 4), Autoencoding(latent=3, width=5)), torch.randn(6)
    for codebook in model.codebooks:
        torch.nn.init.normal_(codebook)
    z = e = model.encoder(vector)
    sid, z_hat, loss_rq = [], 0, 0
    for codebook in model.codebooks:
        sid.append(int((e - codebook).norm(dim=1).argmin()))  # Eq. 1 and 3
        v = codebook[sid[-1]]
        loss_rq += (e.detach() - v).square().sum() + 0.25 * (e - v.detach()).square().sum()  # Eq. 5
        e, z_hat = e - v.detach(), z_hat + v  # Eq. 2
    expected = (vector - model.decoder(z + (z_hat - z).detach())).square().sum() + loss_rq  # Eq. 4 and 6

    loss, codes, _ = model(vector[None])
    assert [int(code) for code in codes] == sid
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, list(model.parameters())) for value in (loss, expected)))


def test_a_dead_code_moves_to_the_residual_that_is_served_worst():
    codebook, last_used = torch.tensor([[0.0], [99.0], [50.0]]), torch.tensor([0, 0, 999])
    revive(codebook, last_used, torch.zeros(3, dtype=torch.long), torch.tensor([[1.0], [-7.0], [2.0]]), step=1000)
    assert codebook.flatten().tolist() == [0, -7, 50]


@pytest.mark.parametrize(("learning_rate", "finding"), [(1, r"uses only \d+ of the 32 codes"), (1e20, "diverged")])
def test_collapse_or_divergence_is_an_error_that_says_what_to_change(catalogue, learning_rate, finding):
    settings = Tokenizing(name="rq-vae", codes=(32, 32), vae={"steps": 30, "learning_rate": learning_rate})
    with pytest.raises(InputError, match=rf"(?s){finding}.*Lower learning_rate"):
        Tokenizer.fit(catalogue.vectors, settings=settings)


@pytest.mark.parametrize(
    "change", [{"steps": 50}, {"width": 16}, {"latent": 4}, {"batch_size": 32}, {"commitment": 5}], ids=str
)
def test_each_setting_changes_the_ids(catalogue, change):
    assert not np.array_equal(fit(catalogue)[1], fit(catalogue, **change)[1])


def test_fitting_leaves_the_caller_s_random_state_alone(catalogue):
    before = torch.get_rng_state()
    fit(catalogue)
    assert torch.equal(torch.get_rng_state(), before)
