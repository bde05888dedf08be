package edgeflow.sample;

import edgeflow.Model;
import edgeflow.Pipeline;
import edgeflow.Prediction;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;

/** Names what is in a photo. This is all that the app asks of edgeflow. */
final class Classifier implements AutoCloseable {
  private static final int SHOWN = 3;

  private final Pipeline pipeline;

  Classifier(ByteBuffer modelFile) {
    // The pipeline keeps the model alive.
    try (Model model = Model.load(modelFile)) {
      pipeline = new Pipeline(model);
    }
  }

  /** The likeliest labels with their scores, one on each line. */
  String describe(int[] argb, int width, int height) {
    List<Prediction> all = pipeline.run(argb, width, height).predictions;
    StringBuilder lines = new StringBuilder();
    for (Prediction one : all.subList(0, Math.min(SHOWN, all.size()))) {
      lines.append(String.format(Locale.ROOT, "%s %.2f\n", one.label, one.score));
    }
    return lines.toString();
  }

  @Override
  public void close() {
    pipeline.close();
  }
}
