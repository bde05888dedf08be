import edgeflow.EdgeflowException;
import edgeflow.EdgeflowException.Kind;
import edgeflow.Generator;
import edgeflow.Message;
import edgeflow.Model;
import edgeflow.Reply;
import edgeflow.Reply.Ending;
import edgeflow.ReplyOptions;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** GeneratorTest ENDLESS_MODEL OTHER_MODEL. A token of the first is a byte. */
public final class GeneratorTest {
  static final List<Message> HELLO = List.of(new Message("user", "Hello"));

  static void fails(Kind kind, Runnable action) {
    try {
      action.run();
    } catch (EdgeflowException error) {
      assert error.kind == kind : error;
      return;
    }
    throw new AssertionError("no failure as " + kind);
  }

  static void textCrossesAsUtf8(Generator generator) {
    String text = "a\0\uD83D\uDE89";
    assert Arrays.equals(generator.encode(text), new int[] {97, 0, 0xf0, 0x9f, 0x9a, 0x89});
    assert generator.decode(generator.encode(text)).equals(text);
    assert generator.encode("").length == 0 && generator.decode().isEmpty();
  }

  static void aReplyTellsHowItEnded(Generator generator) {
    ReplyOptions options = generator.options().maxTokens(30).temperature(2);
    Reply reply = generator.generate("Hello", options);
    assert reply.ending() == null;
    String text = String.join("", reply);
    assert reply.ending() == Ending.MAX_TOKENS;
    assert reply.promptTokens() == 5 && reply.writtenTokens() == 30;

    String letter = text.replaceAll("[^a-zA-Z]", "").substring(0, 1);
    reply = generator.generate("Hello", options.stop("never", letter));
    assert String.join("", reply).equals(text.substring(0, text.indexOf(letter)));
    assert reply.ending() == Ending.STOP_STRING && reply.reusedTokens() >= 4;
  }

  static void badInputChangesNothing(Generator generator) {
    byte[] before = generator.saveState();
    ReplyOptions options = generator.options();
    fails(Kind.BAD_INPUT, () -> generator.feed(5, 1 << 20));
    fails(Kind.BAD_INPUT, () -> generator.chat(List.of(new Message("robot", "Hi")), options));
    fails(Kind.BAD_INPUT, () -> generator.generate("a".repeat(generator.context + 1), options));
    fails(Kind.BAD_INPUT, () -> generator.generate("a", generator.options().topP(Double.NaN)));
    fails(Kind.BAD_INPUT, () -> generator.restoreState(Arrays.copyOf(before, 40)));
    assert Arrays.equals(generator.saveState(), before);
  }

  static void anotherThreadCancels(Generator generator) {
    Reply reply = generator.chat(HELLO, generator.options());
    Iterator<String> pieces = reply.iterator();
    pieces.next();
    CompletableFuture<Void> cancelled = CompletableFuture.runAsync(generator::cancel);
    pieces.forEachRemaining(piece -> {});
    cancelled.join();
    assert reply.ending() == Ending.CANCELLED;
  }

  static void aNewReplyEndsTheOld(Generator generator) {
    Reply old = generator.chat(HELLO, generator.options());
    Reply later = generator.chat(HELLO, generator.options().maxTokens(3));
    assert !old.iterator().hasNext() && old.ending() == Ending.CANCELLED;
    later.forEach(piece -> {});
    assert later.writtenTokens() == 3;
  }

  public static void main(String[] paths) {
    try (Model other = Model.open(paths[1])) {
      fails(Kind.BAD_MODEL, () -> new Generator(other));
    }
    Model model = Model.open(paths[0]);
    Generator generator = new Generator(model, 1, 100_000);
    model.close(); // the generator keeps it alive
    textCrossesAsUtf8(generator);
    aReplyTellsHowItEnded(generator);
    badInputChangesNothing(generator);
    anotherThreadCancels(generator);
    aNewReplyEndsTheOld(generator);

    Reply unfinished = generator.chat(HELLO, generator.options());
    generator.close();
    generator.cancel();
    assert !unfinished.iterator().hasNext();
  }
}
