package edgeflow;

/** A failure of the runtime. */
public final class EdgeflowException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The order is that of {@code ef_status}, after {@code EF_OK}. */
  public enum Kind {
    /** A file that is missing, cut, damaged, foreign, or newer than this runtime. */
    BAD_MODEL,
    /** A name, type, shape or index that the model cannot take. */
    BAD_INPUT,
    OUT_OF_MEMORY,
    CANCELLED
  }

  public final Kind kind;

  EdgeflowException(Kind kind, String message) {
    super(message);
    this.kind = kind;
  }

  static EdgeflowException badInput(String message) {
    return new EdgeflowException(Kind.BAD_INPUT, message);
  }
}
