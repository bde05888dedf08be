import edgeflow.Model;
import edgeflow.Pipeline;
import edgeflow.Prediction;
import edgeflow.Result;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Answer FOLDER: runs its `cases`, and writes `answers`. See support/pipeline_cases.py. */
public final class Answer {
  static final StringBuilder answers = new StringBuilder();

  static void writeFloats(String name, float... values) {
    answers.append(name);
    for (float value : values) {
      answers.append(" " + Float.floatToRawIntBits(value));
    }
    answers.append("\n");
  }

  static void write(Result result) {
    for (Prediction each : result.predictions) {
      writeFloats("prediction " + each.label, each.score, each.left, each.top, each.right, each.bottom);
    }
    writeFloats("values", result.values);
    answers.append("shape");
    for (long size : result.shape) {
      answers.append(" " + size);
    }
    answers.append("\ntext " + result.text);
    answers.append("\ntokens " + result.readTokens + " " + result.droppedTokens);
    answers.append(" " + result.unfinishedWindows + "\n");
  }

  static Result run(Pipeline pipeline, String medium, byte[] sample, int widthOrRate, int channels) {
    if (medium.equals("image")) {
      return pipeline.run(sample, widthOrRate, sample.length / widthOrRate / channels);
    }
    if (medium.equals("text")) {
      return pipeline.run(new String(sample, StandardCharsets.UTF_8));
    }
    float[] samples = new float[sample.length / Float.BYTES];
    ByteBuffer.wrap(sample).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(samples);
    return pipeline.run(samples, widthOrRate, channels, null);
  }

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    for (String line : Files.readAllLines(folder.resolve("cases"))) {
      String[] words = line.split(" ");
      byte[] sample = Files.readAllBytes(folder.resolve(words[2]));
      try (Model model = Model.open(folder.resolve(words[0]).toString());
          Pipeline pipeline = new Pipeline(model, 2)) {
        model.labels.forEach(label -> answers.append("label " + label + "\n"));
        write(run(pipeline, words[1], sample, Integer.parseInt(words[3]), Integer.parseInt(words[4])));
      }
    }
    Files.writeString(folder.resolve("answers"), answers);
  }
}
