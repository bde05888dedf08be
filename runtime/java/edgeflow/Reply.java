package edgeflow;

import java.util.Iterator;
import java.util.NoSuchElementException;

/**
 * Pieces of whole characters, which are written on the iterating thread as it asks for them. Each
 * piece is given once, and only one thread may iterate.
 */
public final class Reply implements Iterable<String> {
  /** The order is that of {@code ef_ending}, after {@code EF_NOT_ENDED}. */
  public enum Ending {
    STOP_TOKEN,
    STOP_STRING,
    MAX_TOKENS,
    CONTEXT_FULL,
    CANCELLED
  }

  // Places in the facts that Native.next fills in.
  private static final int ENDING = 0;
  private static final int PROMPT_TOKENS = 1;
  private static final int REUSED_TOKENS = 2;
  private static final int WRITTEN_TOKENS = 3;

  private final Generator generator;
  private final int[] facts = new int[4];
  private Ending ending;
  private String pending = "";

  Reply(Generator generator) {
    this.generator = generator;
  }

  /** Null until the reply is over. */
  public Ending ending() {
    return ending;
  }

  public int promptTokens() {
    return facts[PROMPT_TOKENS];
  }

  /** Those of the prompt that were in the cache already. */
  public int reusedTokens() {
    return facts[REUSED_TOKENS];
  }

  public int writtenTokens() {
    return facts[WRITTEN_TOKENS];
  }

  @Override
  public Iterator<String> iterator() {
    return new Iterator<String>() {
      @Override
      public boolean hasNext() {
        while (pending.isEmpty() && ending == null) {
          writeToken();
        }
        return !pending.isEmpty();
      }

      @Override
      public String next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        String piece = pending;
        pending = "";
        return piece;
      }
    };
  }

  private void writeToken() {
    String text = generator.next(this, facts);
    if (text == null) {
      ending = Ending.CANCELLED;
      return;
    }
    pending = text;
    if (facts[ENDING] != 0) {
      ending = Ending.values()[facts[ENDING] - 1];
    }
  }
}
