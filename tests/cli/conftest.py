import json
from types import SimpleNamespace

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.cli import main
from support import small_models as models


@pytest.fixture
def edgeflow(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds cnn.onnx, cnn.eflow and x.npy."""
    monkeypatch.chdir(tmp_path)
    ef.convert(models.saved(models.cnn(), "cnn.onnx"), "cnn.eflow", labels=list("abcde"))
    np.save("x.npy", models.images(5))

    def run(line, status=0):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        out, err = capfd.readouterr()
        assert ended.value.code == status, out + err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in line else None)

    return run
