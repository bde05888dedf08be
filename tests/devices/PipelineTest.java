import edgeflow.DataType;
import edgeflow.EdgeflowException;
import edgeflow.EdgeflowException.Kind;
import edgeflow.Interpreter;
import edgeflow.Model;
import edgeflow.Pipeline;
import edgeflow.Prediction;
import edgeflow.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** PipelineTest FOLDER, which holds the models of support/pipeline_models.py. */
public final class PipelineTest {
  static String folder;

  static Model open(String name) {
    return Model.open(folder + "/" + name + ".eflow");
  }

  static void fails(Kind kind, String words, Runnable action) {
    try {
      action.run();
    } catch (EdgeflowException error) {
      assert error.kind == kind && error.getMessage().contains(words) : error;
      return;
    }
    throw new AssertionError("no failure with: " + words);
  }

  static void refuses(String words, Runnable action) {
    fails(Kind.BAD_INPUT, words, action);
  }

  static void holds(float[] values, float... expected) {
    assert Arrays.equals(values, expected) : Arrays.toString(values);
  }

  static void pixelsComeInSeveralForms() {
    try (Model model = open("pixel");
        Pipeline pipeline = new Pipeline(model)) {
      holds(pipeline.run(new int[] {0x80FF0102}, 1, 1).values, 255, 1, 2);
      holds(pipeline.run(new byte[] {-1, 9, 9, 2}, 1, 2, 1, 3).values, 255, 255, 255, 2, 2, 2);
      refuses("3 bytes are not an image", () -> pipeline.run(new byte[3], 1, 2, 1, 3));
      refuses("7 bytes are not an image", () -> pipeline.run(new byte[7], 2, 1));
      refuses("not an image", () -> pipeline.run(new byte[9], 1 << 30, 1 << 30, 1 << 30, 0));
      refuses("not an image", () -> pipeline.run(new int[3], 2, 2));
      refuses("stride cannot be 2", () -> pipeline.run(new byte[9], 1, 2, 3, 2));
      refuses("stride cannot be -3", () -> pipeline.run(new byte[9], 1, 2, 3, -3));
      refuses("not 2", () -> pipeline.run(new byte[4], 2, 1));
      refuses("the image is empty", () -> pipeline.run(new byte[0], 0, 5));
      refuses("takes an image, not text", () -> pipeline.run("cat.jpg"));
    }
  }

  static void soundAndTextAreChecked() {
    try (Model model = open("sound");
        Pipeline pipeline = new Pipeline(model)) {
      holds(pipeline.run(new short[] {16384, -32768}, 8000).values, 8000, 0.5f, -1);
      refuses("whole frames", () -> pipeline.run(new float[3], 8000, 2, null));
      refuses("no language", () -> pipeline.run(new float[3], 8000, 1, "en"));
      refuses("not a sample rate", () -> pipeline.run(new float[3], 0));
    }
    try (Model model = open("word");
        Pipeline pipeline = new Pipeline(model)) {
      refuses("surrogate", () -> pipeline.run("\uD800"));
    }
    try (Model model = open("other")) {
      fails(Kind.BAD_MODEL, "no pipeline", () -> new Pipeline(model));
    }
  }

  static void aPipelineOutlivesItsModelButNotItsOwnClose() {
    Pipeline pipeline;
    try (Model model = open("colour")) {
      pipeline = new Pipeline(model);
    }
    Prediction best = pipeline.run(new byte[] {1, 2, 3}, 1, 1).predictions.get(0);
    assert best.index == 2 && best.score == 3 : best;
    pipeline.close();
    pipeline.cancel();
    try {
      pipeline.run(new byte[3], 1, 1);
    } catch (IllegalStateException error) {
      return;
    }
    throw new AssertionError("it is not closed");
  }

  static void anInterpreterTakesNamesAndBytes() {
    Tensor rate = Tensor.of(new int[] {8000});
    Tensor samples = Tensor.of(new float[] {1}, 1);
    try (Model model = open("sound");
        Interpreter user = new Interpreter(model)) {
      Map<String, Tensor> outputs = user.run(Map.of("sample_rate", rate, "samples", samples));
      holds(outputs.get("values").toFloatArray(), 8000, 1);
      refuses("missing input sample_rate", () -> user.run(Map.of("samples", samples)));
      refuses("no input \"rate\"", () -> user.run(Map.of("samples", samples, "rate", rate)));
    }
    Tensor pixels = Tensor.of(new byte[] {-1, 1, 2}, 1, 1, 3);
    assert Arrays.equals(pixels.toByteArray(), new byte[] {-1, 1, 2});
    assert Tensor.of(DataType.INT8, new byte[2], 2).type() == DataType.INT8;
    refuses("not INT32", rate::toByteArray);
    refuses("not FLOAT32", () -> Tensor.of(DataType.FLOAT32, new byte[4], 4));
    try (Model model = open("detector");
        Interpreter user = new Interpreter(model)) {
      Map<String, Tensor> outputs = user.run("pipeline", Map.of("pixels", pixels));
      assert List.copyOf(outputs.keySet()).equals(List.of("classes", "scores", "boxes"));
      assert outputs.get("classes").toIntArray()[0] == 255;
    }
  }

  public static void main(String[] arguments) {
    folder = arguments[0];
    pixelsComeInSeveralForms();
    soundAndTextAreChecked();
    aPipelineOutlivesItsModelButNotItsOwnClose();
    anInterpreterTakesNamesAndBytes();
  }
}
