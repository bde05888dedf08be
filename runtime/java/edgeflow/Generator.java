package edgeflow;

import java.util.List;
import java.util.Objects;

/**
 * One conversation with a language model: the tokens that it has read, and their cache. A call that
 * fails leaves the conversation as it was, and one that changes it ends the reply in progress.
 */
public final class Generator implements AutoCloseable {
  /** The most tokens in a conversation. */
  public final int context;

  private final Model model;
  // Changed under both locks, since cancel() cannot wait for the call that holds `this`.
  private final Object cancelling = new Object();
  private long handle;
  private Reply inProgress;

  /** Uses every big core that the process may, and the default context. */
  public Generator(Model model) {
    this(model, 0, 0);
  }

  /**
   * Results do not depend on {@code threads}. A {@code context} of 0 means 4096, or the model's
   * longest if that is less.
   */
  public Generator(Model model, int threads, int context) {
    this.model = model;
    handle = model.newGenerator(threads, context);
    this.context = Native.context(handle);
  }

  /** A new copy of the options that the model's makers chose. */
  public synchronized ReplyOptions options() {
    return new ReplyOptions(Native.defaults(open()));
  }

  /** Begins the reply to a whole conversation, and reuses what the cache holds of it. */
  public Reply chat(List<Message> messages, ReplyOptions options) {
    Message[] given = messages.toArray(new Message[0]);
    byte[][] roles = new byte[given.length][];
    byte[][] contents = new byte[given.length][];
    for (int i = 0; i < given.length; ++i) {
      roles[i] = Native.terminated(given[i].role);
      contents[i] = Native.bytes(given[i].content);
    }
    return begin(roles, contents, options);
  }

  /** Begins to continue a text, with no chat template. */
  public Reply generate(String text, ReplyOptions options) {
    return begin(null, new byte[][] {Native.bytes(text)}, options);
  }

  /** From any thread: ends the reply in progress, or makes {@link #feed} fail as CANCELLED. */
  public void cancel() {
    synchronized (cancelling) {
      if (handle != 0) {
        Native.cancelGenerator(handle);
      }
    }
  }

  public synchronized int[] encode(String text) {
    return Native.encode(open(), Native.bytes(text));
  }

  public synchronized String decode(int... tokens) {
    return Native.text(Native.decode(open(), Objects.requireNonNull(tokens)));
  }

  /** Appends tokens to the conversation, and gives the scores of the one that follows. */
  public synchronized float[] feed(int... tokens) {
    float[] scores = Native.feed(open(), Objects.requireNonNull(tokens));
    inProgress = null;
    return scores;
  }

  /** Forgets the conversation. */
  public synchronized void reset() {
    Native.resetGenerator(open());
    inProgress = null;
  }

  /** The conversation's tokens and cache, which any device can restore. */
  public synchronized byte[] saveState() {
    return Native.saveConversation(open());
  }

  /** If {@code saved} is damaged or another model's, nothing is changed. */
  public synchronized void restoreState(byte[] saved) {
    Native.restoreConversation(open(), Objects.requireNonNull(saved));
    inProgress = null;
  }

  /** Waits for a call in progress. */
  @Override
  public synchronized void close() {
    synchronized (cancelling) {
      if (handle != 0) {
        Native.freeGenerator(handle);
        handle = 0;
        inProgress = null;
        model.release();
      }
    }
  }

  /** The text of the reply's next token, or null if the reply was cancelled. */
  synchronized String next(Reply reply, int[] facts) {
    if (reply != inProgress) {
      return null;
    }
    try {
      return Native.text(Native.next(open(), facts));
    } catch (EdgeflowException error) {
      if (error.kind == EdgeflowException.Kind.CANCELLED) {
        return null;
      }
      throw error;
    }
  }

  private synchronized Reply begin(byte[][] roles, byte[][] texts, ReplyOptions options) {
    Native.begin(
        open(),
        roles,
        texts,
        options.seed,
        options.maxTokens,
        options.topK,
        options.temperature,
        options.topP,
        options.minP,
        options.repetitionPenalty,
        options.stop);
    inProgress = new Reply(this);
    return inProgress;
  }

  private long open() {
    if (handle == 0) {
      throw new IllegalStateException("the generator is closed");
    }
    return handle;
  }
}
