package edgeflow;

/** How a reply is written. {@link Generator#options} gives those that the model's makers chose. */
public final class ReplyOptions {
  private static final int NO_LIMIT = -1;

  int maxTokens = NO_LIMIT;
  float temperature;
  int topK;
  float topP;
  float minP;
  float repetitionPenalty;
  long seed;
  byte[][] stop = {};

  /** From {@link Native#defaults}. */
  ReplyOptions(double[] defaults) {
    temperature(defaults[0]).topK((int) defaults[1]).topP(defaults[2]);
    minP(defaults[3]).repetitionPenalty(defaults[4]);
  }

  /** By default a reply goes on until the model stops or the context is full. */
  public ReplyOptions maxTokens(int count) {
    maxTokens = count;
    return this;
  }

  /** 0 always takes the best token. */
  public ReplyOptions temperature(double value) {
    temperature = (float) value;
    return this;
  }

  /** 0 is no limit. */
  public ReplyOptions topK(int count) {
    topK = count;
    return this;
  }

  /** 1 is no limit. */
  public ReplyOptions topP(double share) {
    topP = (float) share;
    return this;
  }

  /** 0 is no limit. */
  public ReplyOptions minP(double share) {
    minP = (float) share;
    return this;
  }

  /** 1 is none. */
  public ReplyOptions repetitionPenalty(double value) {
    repetitionPenalty = (float) value;
    return this;
  }

  /** 0 by default. The same seed gives the same text on every device. */
  public ReplyOptions seed(long value) {
    seed = value;
    return this;
  }

  /** The reply ends before any of these. */
  public ReplyOptions stop(String... texts) {
    byte[][] encoded = new byte[texts.length][];
    for (int i = 0; i < texts.length; ++i) {
      encoded[i] = Native.bytes(texts[i]);
    }
    stop = encoded;
    return this;
  }
}
