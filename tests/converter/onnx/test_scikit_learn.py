"""Real exports of skl2onnx give the answers of scikit-learn, and of ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn import (
    compose,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import edgeflow as ef
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.serialization import read_provenance
from support.onnx_models import assert_matches_peer, converted, noise

pytestmark = pytest.mark.filterwarnings("ignore")

BOOSTED = sorted(Path(__file__).with_name("boosted").glob("*.onnx"))
TRAINING, UNSEEN = noise(90, 4), noise(40, 4)
TARGET = TRAINING[:, 0] + TRAINING[:, 1] * TRAINING[:, 2]
CLASSES = {
    "two numbers": np.array([7, 3])[(TARGET > 0).astype(int)],
    "three names": np.array(["owl", "émeu", "cat"])[np.digitize(TARGET, [-0.5, 0.5])],
}
FEW = {"n_estimators": 5, "random_state": 0}
CLASSIFIERS = {
    "logistic": make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
    "tree": tree.DecisionTreeClassifier(random_state=0),
    "forest": ensemble.RandomForestClassifier(**FEW),
    "boosting": ensemble.GradientBoostingClassifier(**FEW),
    "adaboost": ensemble.AdaBoostClassifier(**FEW),
    "radial": svm.SVC(probability=True, random_state=0),
    "polynomial": svm.SVC(kernel="poly", probability=True, random_state=0),
    "votes": svm.SVC(kernel="sigmoid"),
    "linear svm": svm.LinearSVC(),
    "bayes": naive_bayes.GaussianNB(),
    "neighbours": neighbors.KNeighborsClassifier(),
    "perceptron": neural_network.MLPClassifier((5,), max_iter=20, random_state=0),
    "one against the rest": multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
}


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_gives_its_classes_and_probabilities(name, classes, tmp_path):
    model = clone(CLASSIFIERS[name]).fit(TRAINING, CLASSES[classes])
    source, path = to_onnx(model, TRAINING[:1]), tmp_path / "model.eflow"
    ef.convert(source, path)
    label, scores = ef.Interpreter(path)(UNSEEN)
    labels = read_provenance(path).labels
    assert labels == tuple(map(str, model.classes_))
    predicted = np.array(labels)[label] if classes == "three names" else label
    np.testing.assert_array_equal(predicted, model.predict(UNSEEN))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(scores, model.predict_proba(UNSEEN), atol=2e-5)
    report = ef.verify(source, path, UNSEEN)
    assert report.passed and report.reference.startswith("ONNX Runtime") and not report.unchecked


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        ensemble.ExtraTreesRegressor(**FEW),
        ensemble.GradientBoostingRegressor(**FEW),
        svm.SVR(),
        svm.SVR(kernel="linear"),
        svm.OneClassSVM(),
    ],
    ids=repr,
)
def test_a_regressor_gives_its_predictions(model):
    source = to_onnx(model.fit(TRAINING, TARGET), TRAINING[:1])
    predicted = converted(source)(UNSEEN)[0]
    np.testing.assert_allclose(predicted.ravel(), model.predict(UNSEEN), atol=2e-5)
    assert_matches_peer(source, UNSEEN, UNSEEN[:1])


def test_a_radial_kernel_is_precise_on_features_that_are_not_scaled():
    far = TRAINING * 300
    model = svm.SVR(gamma=0.25).fit(far, TARGET)
    (predicted,) = converted(to_onnx(model, far[:1]))(far + 0.5)
    np.testing.assert_allclose(predicted.ravel(), model.predict(far + 0.5), atol=2e-5)


def test_missing_values_take_the_path_that_was_learned():
    training, unseen = (np.where(x > 0.8, np.nan, x) for x in (TRAINING, UNSEEN))
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3)
    (predicted,) = converted(to_onnx(model.fit(training, TARGET), training[:1]))(unseen)
    np.testing.assert_allclose(predicted.ravel(), model.predict(unseen), atol=1e-5)


def test_a_pipeline_prepares_its_columns():
    training, unseen = (np.round(x * 2) for x in (TRAINING, UNSEEN))
    training[::7, 0] = unseen[::5, 0] = np.nan
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(
        compose.make_column_transformer(
            (make_pipeline(impute.SimpleImputer(), preprocessing.RobustScaler()), [0, 1]),
            (encoder, [2]),
            (preprocessing.Binarizer(threshold=0.5), [3]),
        ),
        feature_selection.SelectKBest(feature_selection.f_regression, k=6),
        preprocessing.Normalizer(),
    ).fit(training, TARGET)
    (prepared,) = converted(to_onnx(model, training[:1]))(unseen)
    np.testing.assert_allclose(prepared, model.transform(unseen), atol=1e-6)


def test_a_larger_forest_of_the_same_depth_takes_no_more_steps():
    def steps(trees):
        model = ensemble.RandomForestRegressor(trees, max_depth=4, random_state=0)
        program = load_source(to_onnx(model.fit(TRAINING, TARGET), TRAINING[:1]))
        return len(program.signatures["main"].nodes)

    assert steps(40) == steps(2)


def test_the_source_is_left_as_it_was_and_a_wrong_class_fails_verification(tmp_path):
    model = tree.DecisionTreeClassifier(random_state=0).fit(TRAINING, CLASSES["three names"])
    source = to_onnx(model, TRAINING[:1])
    before = onnx.ModelProto.FromString(source.SerializeToString())
    ef.convert(source, tmp_path / "model.eflow")
    assert source == before
    other = to_onnx(model.fit(TRAINING, CLASSES["three names"][::-1]), TRAINING[:1])
    report = ef.verify(other, tmp_path / "model.eflow", UNSEEN)
    assert [output.passed for output in report.outputs] == [False, False]


@pytest.mark.parametrize("path", BOOSTED, ids=lambda path: path.stem)
def test_exports_of_xgboost_and_lightgbm_give_their_own_answers(path):
    x, expected = np.load(path.with_suffix(".npz")).values()
    *labels, scores = converted(path)(x)
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    assert all(np.array_equal(label, expected.argmax(1)) for label in labels)
