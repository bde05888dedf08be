"""Converts the published models of the photo, speech and chat pages, or says why it cannot."""

from __future__ import annotations

import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_PARITY_FAILED = 1  # the exit status of `edgeflow convert`


@dataclass(frozen=True)
class Recipe:
    repository: str
    quantize: str
    packages: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


@dataclass(frozen=True)
class HubModel:
    """It has a `file`, or else `missing` is the sentence that its page shows."""

    name: str
    file: Path | None = None
    missing: str = ""


_WITH_PYTORCH = ("huggingface_hub", "torch", "transformers")
RECIPES = {
    "photo": Recipe("microsoft/resnet-18", "float16", _WITH_PYTORCH),
    "speech": Recipe("openai/whisper-tiny", "dynamic", _WITH_PYTORCH),
    "chat": Recipe("HuggingFaceTB/SmolLM2-135M-Instruct", "int4", ("huggingface_hub",)),
}


def _hub_has(repository: str) -> bool:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(repository, "config.json")
    except OSError:
        return False
    return True


def _convert(recipe: Recipe, file: Path) -> str | None:
    """Writes `file` if the model converts and passes verification. Otherwise gives the reason."""
    if absent := [name for name in recipe.packages if importlib.util.find_spec(name) is None]:
        return f"The site was built without these Python packages: {', '.join(absent)}."
    if not _hub_has(recipe.repository):
        return "It could not be fetched from the Hugging Face Hub when the site was built."
    print(f"converting {recipe.repository}", flush=True)
    unverified = file.with_name("unverified.eflow")
    command = [sys.executable, "-m", "edgeflow.cli", "convert", f"hf://{recipe.repository}"]
    command += ["--quantize", recipe.quantize, "-o", str(unverified)]
    status = subprocess.run(command, check=False).returncode
    if status == 0:
        unverified.replace(file)
        return None
    if status == _PARITY_FAILED and unverified.exists():
        unverified.unlink()
        return "It failed verification when the site was built."
    return "It could not be converted when the site was built. The build's output says why."


def _obtained(recipe: Recipe, folder: Path) -> HubModel:
    """A model is converted only once, since later runtimes still open its file."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{recipe.name}-{recipe.quantize}.eflow"
    if not file.exists() and (reason := _convert(recipe, file)):
        print(f"warning: {recipe.name} is left out. {reason}", file=sys.stderr)
        return HubModel(recipe.name, missing=reason)
    return HubModel(recipe.name, file)


def hub_models(folder: Path, *, digits_only: bool = False) -> dict[str, HubModel]:
    """By page. `folder` keeps the files from one build to the next."""
    if digits_only:
        reason = "The site was built with the option `--digits-only`."
        return {page: HubModel(recipe.name, missing=reason) for page, recipe in RECIPES.items()}
    return {page: _obtained(recipe, folder) for page, recipe in RECIPES.items()}
