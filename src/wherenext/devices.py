"""Where networks train and run."""

import torch


def best_device() -> torch.device:
    """Return this process's GPU if it has one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
