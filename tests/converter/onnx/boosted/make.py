"""Writes the files beside it with onnxmltools, each with inputs and its library's own answers."""

from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

generator = np.random.default_rng(0)
x = generator.standard_normal((240, 3)).astype(np.float32)
x[:, 2] = generator.integers(0, 6, len(x))
target = x[:, 0] * x[:, 1] + np.isin(x[:, 2], [1, 4, 5])
x[generator.random(len(x)) < 0.15, 0] = np.nan
two, three = (target > 0.5).astype(int), np.digitize(target, [0, 1])
training, unseen = x[:200], x[200:]

SMALL = {"n_estimators": 3, "max_depth": 3}
LIGHT = SMALL | {"verbose": -1, "min_data_per_group": 5}
MODELS = {
    "xgboost_binary": (xgboost.XGBClassifier(**SMALL), two, {}),
    "xgboost_classes": (xgboost.XGBClassifier(**SMALL), three, {}),
    "xgboost_regression": (xgboost.XGBRegressor(**SMALL), target, {}),
    "lightgbm_binary": (lightgbm.LGBMClassifier(**LIGHT), two, {"categorical_feature": [2]}),
    "lightgbm_names": (lightgbm.LGBMClassifier(**LIGHT), np.array(["b", "c", "a"])[three], {}),
}

for name, (model, answers, options) in MODELS.items():
    model.fit(training, answers[:200], **options)
    export = onnxmltools.convert_xgboost if "xgboost" in name else onnxmltools.convert_lightgbm
    path = Path(__file__).with_name(name)
    exported = export(model, initial_types=[("x", FloatTensorType([None, 3]))])
    path.with_suffix(".onnx").write_bytes(exported.SerializeToString())
    scores = getattr(model, "predict_proba", model.predict)(unseen)
    np.savez_compressed(path, x=unseen, scores=scores.reshape(len(unseen), -1))
