"""RQ-VAE (BLCSRec, Eq. 1–6): an autoencoder whose latent vector is quantized level by level."""

import numpy as np
import torch
from torch import Tensor, nn

from wherenext.arrays import Floats
from wherenext.config.tokenizing import Autoencoding
from wherenext.devices import best_device
from wherenext.errors import InputError
from wherenext.progress import track
from wherenext.sid.kmeans import KMeans

WARM_UP_SHARE = 0.2
"""The share of the steps without quantization, so that k-means finds a latent space with meaning."""
REVIVAL_SHARE = 0.8
"""After this share of the steps no code is revived, so that the last ones settle."""
ROWS_PER_CODE = 100
"""A code is dead when it went unused for this many rows for each code of its level."""


class RqVae(nn.Module):
    def __init__(self, dimensions: int, sizes: tuple[int, ...], settings: Autoencoding) -> None:
        super().__init__()
        self.commitment = settings.commitment
        latent = settings.latent
        self.encoder = nn.Sequential(
            nn.Linear(dimensions, settings.width), nn.ReLU(), nn.Linear(settings.width, latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, settings.width), nn.ReLU(), nn.Linear(settings.width, dimensions)
        )
        self.codebooks = nn.ParameterList(torch.zeros(size, latent) for size in sizes)

    def forward(self, vectors: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Return the loss of Eq. 6, and each level's codes [B] and the residuals [B, latent] that they stand for."""
        latent = residual = self.encoder(vectors)
        loss, codes, residuals = latent.new_zeros(()), [], []
        for codebook in self.codebooks:
            with torch.no_grad():
                codes.append(torch.addmm(codebook.square().sum(dim=1), residual, codebook.T, alpha=-2).argmin(dim=1))
            residuals.append(residual.detach())
            # A product with one-hot rows has a repeatable gradient on a GPU, which indexing has not.
            chosen = nn.functional.one_hot(codes[-1], len(codebook)).to(codebook.dtype) @ codebook
            loss = loss + _error(residual.detach(), chosen) + self.commitment * _error(residual, chosen.detach())
            residual = residual - chosen.detach()
        # The decoder sees the sum of the codes, and its gradient passes straight through to the encoder.
        return loss + _error(vectors, self.decoder(latent - residual.detach())), codes, residuals

    @torch.no_grad()
    def start_codebooks(self, vectors: Tensor, kmeans: KMeans) -> None:
        residuals = self.encoder(vectors).cpu().numpy()
        if not np.isfinite(residuals).all():
            raise _collapse("diverged")
        for codebook in self.codebooks:
            centroids = kmeans.fit(residuals.__getitem__, len(residuals), len(codebook))
            codebook.copy_(torch.from_numpy(np.resize(centroids, codebook.shape)))
            residuals -= centroids[kmeans.workers.search(centroids)(residuals)[0]]


def fit_vae(
    vectors: Floats, sizes: tuple[int, ...], settings: Autoencoding, kmeans: KMeans
) -> tuple[list[Floats], list[Floats]]:
    """Train on shuffled vectors [N, M]. Return the encoder's layers [inputs + 1, outputs] and the codebooks."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    spread = float(np.sqrt(vectors.var(axis=0, dtype=np.float64).mean())) or 1.0
    device = best_device()
    standard = torch.from_numpy((vectors - mean.astype(np.float32)) / spread).to(device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(kmeans.rng.integers(2**63)))
        model = RqVae(vectors.shape[1], sizes, settings).to(device)
    with torch.enable_grad():
        _train(model, standard, settings, kmeans)
    _refuse_collapse(model, standard, settings.batch_size)

    linear = [module for module in model.encoder if isinstance(module, nn.Linear)]
    layers = [torch.vstack([module.weight.T, module.bias]).double().numpy(force=True) for module in linear]
    layers[0][:-1] /= spread
    layers[0][-1] -= mean @ layers[0][:-1]
    return layers, [codebook.numpy(force=True) for codebook in model.codebooks]


def _train(model: RqVae, vectors: Tensor, settings: Autoencoding, kmeans: KMeans) -> None:
    optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True)
    warm_up = int(WARM_UP_SHARE * settings.steps)
    last_used = [torch.full((len(codebook),), warm_up, device=vectors.device) for codebook in model.codebooks]
    for step in track(range(settings.steps), "Training the RQ-VAE", settings.steps):
        batch = vectors[kmeans.rng.integers(len(vectors), size=settings.batch_size)]
        if step == warm_up:
            model.start_codebooks(vectors, kmeans)
        if step < warm_up:
            loss, codes, residuals = _error(batch, model.decoder(model.encoder(batch))), [], []
        else:
            loss, codes, residuals = model(batch)
        optimizer.param_groups[0]["lr"] = settings.learning_rate * min(
            1, (1 - step / settings.steps) / (1 - REVIVAL_SHARE)
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if warm_up <= step < REVIVAL_SHARE * settings.steps:
            for level in zip(model.codebooks, last_used, codes, residuals, strict=True):
                revive(*level, step)


@torch.no_grad()
def revive(codebook: Tensor, last_used: Tensor, codes: Tensor, residuals: Tensor, step: int) -> None:
    """Note the codes in use at this step, and move the dead ones onto the residuals that are served worst."""
    last_used[codes] = step
    dead = torch.nonzero((step - last_used) * len(codes) > ROWS_PER_CODE * len(codebook))[: len(codes), 0]
    if len(dead):
        codebook[dead] = residuals[(residuals - codebook[codes]).square().sum(dim=1).topk(len(dead)).indices]
        last_used[dead] = step


@torch.no_grad()
def _refuse_collapse(model: RqVae, vectors: Tensor, batch_size: int) -> None:
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise _collapse("diverged")
    codes = torch.cat([torch.stack(model(batch)[1], dim=1) for batch in vectors.split(batch_size)])
    distinct, room = len(vectors.unique(dim=0)), 1
    for level, codebook in enumerate(model.codebooks):
        # The levels above can tell `room` vectors apart by themselves; only the rest need this one.
        used, needed = len(codes[:, level].unique()), min(len(codebook), distinct // room)
        if 2 * used < needed:
            raise _collapse(
                f"uses only {used} of the {len(codebook)} codes of level {level + 1}, although the vectors vary"
            )
        room *= len(codebook)


def _collapse(finding: str) -> InputError:
    return InputError(
        f"The RQ-VAE {finding}.\n"
        "Lower learning_rate or raise steps under [tokenizer.vae] in the config file, or use the rq-kmeans tokenizer."
    )


def _error(target: Tensor, estimate: Tensor) -> Tensor:
    return (target - estimate).square().sum(dim=1).mean()
