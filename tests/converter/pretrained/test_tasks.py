"""A converted folder gives the answers of its own package."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import edgeflow as ef
from support import pretrained_models as models
from support.pretrained_models import TEXTS, photo, save_bert, save_model

pytestmark = pytest.mark.filterwarnings("ignore:.*token")
LABELS = {"id2label": {0: "cat", 1: "dog", 2: "café"}}


def converted(folder, **options):
    return ef.convert(folder, folder / "model.eflow", **options)


def assert_same_ranking(got, expected):
    assert [label for label, _ in got] == [entry["label"] for entry in expected]
    np.testing.assert_allclose([x for _, x in got], [x["score"] for x in expected], atol=1e-4)


def test_an_image_classifier_ranks_as_its_pipeline_does_and_verifies(tmp_path):
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    save_model(tmp_path, "ResNetForImageClassification", processor, **models.RESNET_SIZES, **LABELS)
    path = converted(tmp_path).path
    theirs = transformers.pipeline(
        "image-classification", str(tmp_path), image_processor=processor, device="cpu"
    )
    assert_same_ranking(ef.Pipeline(path)(photo()), theirs(Image.fromarray(photo())))
    assert ef.Interpreter(path)(np.zeros((3, 3, 32, 32), np.float32)).shape == (3, 3)
    report = ef.verify(tmp_path, path)
    assert report.passed and [output.name for output in report.outputs] == ["logits", "answer"]


@pytest.mark.parametrize(
    "config",
    [
        LABELS,
        pytest.param(
            LABELS | {"problem_type": "multi_label_classification"}, marks=pytest.mark.slow
        ),
        pytest.param({"num_labels": 1}, marks=pytest.mark.slow),
        pytest.param({"num_labels": 1, "problem_type": "regression"}, marks=pytest.mark.slow),
    ],
)
def test_a_text_classifier_scores_as_its_pipeline_does(tmp_path, config):
    ours = ef.Pipeline(
        converted(save_bert(tmp_path, "BertForSequenceClassification", **config)).path
    )
    theirs = transformers.pipeline("text-classification", str(tmp_path), device="cpu")
    for text in TEXTS:
        assert_same_ranking(ours(text), theirs(text, top_k=None, truncation=True, max_length=24))


@pytest.mark.slow
def test_a_text_is_cut_to_the_positions_that_roberta_has(tmp_path):
    save_bert(tmp_path, "RobertaForSequenceClassification", pad_token_id=0)
    ours = ef.Pipeline(converted(tmp_path).path)
    theirs = transformers.pipeline("text-classification", str(tmp_path), device="cpu")
    expected = theirs(TEXTS[-1], top_k=None, truncation=True, max_length=23)
    assert_same_ranking(ours(TEXTS[-1]), expected)


def test_every_module_and_setting_of_a_sentence_model_counts(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    modules = Pooling(16, Pooling.POOLING_MODES), Dense(6 * 16, 10), Normalize()
    prompts = {"prompts": {"query": "a film ", "other": "bad "}, "default_prompt_name": "query"}
    folder = models.save_sentence_model(
        tmp_path, *modules, do_lower_case=True, truncate_dim=8, **prompts
    )
    result = converted(folder)
    expected = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    assert expected.shape == (len(TEXTS), 8)
    np.testing.assert_allclose(ef.Pipeline(result.path)(TEXTS), expected, atol=1e-4)
    assert "'bad '" in result.notes[0]


def test_another_head_gives_raw_tensors_with_a_note(tmp_path):
    result = converted(save_bert(tmp_path, "BertForTokenClassification", **LABELS))
    (note,) = result.notes
    assert "no steps for a BertForTokenClassification" in note and "gives logits" in note
    tokens = models.tokenizer()(TEXTS[:3], padding=True, return_tensors="pt")
    expected = transformers.BertForTokenClassification.from_pretrained(tmp_path)(**tokens).logits
    got = ef.Interpreter(result.path).run({name: x.numpy() for name, x in tokens.items()})
    np.testing.assert_allclose(got["logits"], expected.detach(), atol=1e-4)
    assert list(ef.Interpreter(result.path).model.labels) == ["cat", "dog", "café"]


@pytest.mark.slow
def test_a_task_takes_the_base_model_and_verify_follows_it(tmp_path):
    save_bert(tmp_path, "BertForMaskedLM")
    path = converted(tmp_path, task="feature-extraction", input_shapes={"input_ids": [1, 9]}).path
    tokens = models.tokenizer()(TEXTS[0], return_tensors="pt")
    hidden = transformers.BertModel.from_pretrained(tmp_path)(**tokens).last_hidden_state
    np.testing.assert_allclose(ef.Pipeline(path)(TEXTS[0]), hidden[0].mean(0).detach(), atol=1e-4)
    assert ef.verify(tmp_path, path).passed


@pytest.mark.slow
def test_an_image_encoder_gives_its_pooled_output(tmp_path):
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 28}, crop_size=24)
    save_model(tmp_path, "Dinov2Model", processor, **models.VIT_SIZES)
    theirs = transformers.pipeline(
        "image-feature-extraction", str(tmp_path), image_processor=processor, device="cpu"
    )
    (expected,) = theirs(Image.fromarray(photo()), pool=True)
    np.testing.assert_allclose(ef.Pipeline(converted(tmp_path).path)(photo()), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["Detr", "ConditionalDetr"])
def test_a_detector_finds_its_processors_boxes_at_any_size(tmp_path, family):
    size = {"shortest_edge": 40, "longest_edge": 70}
    processor = getattr(transformers, f"{family}ImageProcessorPil")(size=size)
    sizes = {"d_model": 16, "num_queries": 5, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    sizes |= {"encoder_layers": 1, "decoder_layers": 1, "init_std": 0.5}
    backbone = transformers.ResNetConfig(**models.RESNET_SIZES)
    name = f"{family}ForObjectDetection"
    save_model(tmp_path, name, processor, backbone_config=backbone, **sizes, **LABELS)
    ours = ef.Pipeline(converted(tmp_path, postprocess={"threshold": 0.0}).path)
    model = getattr(transformers, name).from_pretrained(tmp_path)
    for pixels in photo(60, 83), photo(101, 41):
        with torch.no_grad():
            results = model(**processor(Image.fromarray(pixels), return_tensors="pt"))
        (found,) = processor.post_process_object_detection(results, 0.0, [pixels.shape[:2]])
        order = found["scores"].argsort(descending=True)
        _, scores, boxes = zip(*ours(pixels), strict=True)
        np.testing.assert_allclose(scores, found["scores"][order], atol=1e-4)
        np.testing.assert_allclose(boxes, found["boxes"][order], atol=0.05)


@pytest.mark.slow
def test_a_timm_model_scores_as_timm_does(tmp_path):
    timm = pytest.importorskip("timm")
    model = timm.create_model("test_resnet", num_classes=3).eval()
    timm.models._hub.save_for_hf(
        model, tmp_path, {"label_names": ["a", "b", "c"]}, safe_serialization=True
    )
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.fromarray(photo()))[None])[0].softmax(0).tolist()
    got = dict(ef.Pipeline(converted(tmp_path).path)(photo()))
    assert got == pytest.approx(dict(zip("abc", expected, strict=True)), abs=1e-4)


@pytest.mark.slow
def test_a_folder_without_its_processor_gives_the_network_and_says_so(tmp_path):
    save_model(tmp_path, "ResNetForImageClassification", **models.RESNET_SIZES)
    result = converted(tmp_path)
    assert "no preprocessor_config.json" in result.notes[0]
    assert ef.Interpreter(result.path)(np.zeros((2, 3, 20, 31), np.float32)).shape == (2, 2)
