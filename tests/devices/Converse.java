import edgeflow.Generator;
import edgeflow.Message;
import edgeflow.Model;
import edgeflow.ReplyOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Converse FOLDER THREADS PIECE: the conversation of tests/support/conversations.py. */
public final class Converse {
  static byte[] bytesOf(float[] scores) {
    ByteBuffer bytes = ByteBuffer.allocate(4 * scores.length).order(ByteOrder.LITTLE_ENDIAN);
    bytes.asFloatBuffer().put(scores);
    return bytes.array();
  }

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    int threads = Integer.parseInt(arguments[1]);
    int piece = Integer.parseInt(arguments[2]);
    String prompt = Files.readString(folder.resolve("prompt.txt"));
    try (Model model = Model.open(folder.resolve("model.eflow").toString());
        Generator generator = new Generator(model, threads, 0)) {
      int[] tokens = generator.encode(prompt);
      float[] scores = null;
      for (int first = 0; first < tokens.length; first += piece) {
        int end = Math.min(first + piece, tokens.length);
        scores = generator.feed(Arrays.copyOfRange(tokens, first, end));
      }
      Files.write(folder.resolve("scores"), bytesOf(scores));

      generator.reset();
      ReplyOptions options = generator.options().maxTokens(40).temperature(1.5).seed(7);
      options.topK(100).topP(0.95).minP(0.01).repetitionPenalty(1.1);
      Iterable<String> reply = generator.chat(List.of(new Message("user", prompt)), options);
      Files.writeString(folder.resolve("reply"), String.join("", reply));
      Files.write(folder.resolve("saved.state"), generator.saveState());

      generator.reset();
      generator.restoreState(Files.readAllBytes(folder.resolve("given.state")));
      Files.write(folder.resolve("resumed"), bytesOf(generator.feed(33)));
    }
  }
}
