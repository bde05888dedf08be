"""What to tell a user who lacks the packages of an optional feature."""

from __future__ import annotations

# As in pyproject.toml. The advice names these, since edgeflow itself is on no package index.
EXTRAS = {
    "tensorboard": ("tensorboardX>=2.6.1",),
    "hub": ("huggingface_hub>=1.13",),
    "distribute": ("mpi4py>=4.1", "mpich>=4.2; sys_platform != 'win32'"),
    "serve": ("starlette>=0.40", "uvicorn>=0.30"),
    "xla": ("jax>=0.8",),
}
# These are large, so the extra "all" leaves them out.
LARGE_EXTRAS = {
    "torch": ("torch>=2.13",),
    "pretrained": (
        "huggingface_hub>=1.13",
        "torch>=2.13",
        "transformers>=5.27",
        "sentence-transformers>=6.3",
        "timm>=1.0.32",
    ),
}


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error to raise when `feature` cannot import the packages of `extra`."""
    requirements = " ".join(f'"{requirement}"' for requirement in (EXTRAS | LARGE_EXTRAS)[extra])
    return ImportError(
        f"{feature} needs more packages: pip install {requirements} "
        f'(or, in a clone of edgeflow, pip install ".[{extra}]")'
    )
