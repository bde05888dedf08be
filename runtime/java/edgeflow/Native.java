package edgeflow;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** binding.cc. Text crosses as UTF-8 bytes, since JNI's strings have an encoding of their own. */
final class Native {
  static {
    try {
      System.loadLibrary("edgeflow_jni");
    } catch (UnsatisfiedLinkError absent) {
      BundledLibrary.load("edgeflow_jni", absent);
    }
  }

  private Native() {}

  static String text(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static byte[] terminated(String text) {
    return bytes(text + '\0');
  }

  // binding.cc calls these two.

  static void fail(int status, byte[] message) {
    throw new EdgeflowException(EdgeflowException.Kind.values()[status - 1], text(message));
  }

  static Tensor zeros(int type, long[] shape) {
    return Tensor.zeros(DataType.values()[type], shape);
  }

  static native byte[] instructionSet();

  static native long address(ByteBuffer direct);

  static native long open(byte[] path);

  static native long load(ByteBuffer direct, int size);

  static native void freeModel(long model);

  static native int signatureCount(long model);

  static native Signature signature(long model, int index);

  static native int metadataCount(long model);

  static native byte[] metadata(long model, int index, boolean key);

  static native int labelCount(long model);

  static native byte[] label(long model, int index);

  static native long create(long model, int threads);

  static native void freeInterpreter(long interpreter);

  static native void run(long interpreter, int signature, Tensor[] inputs, Tensor[] outputs);

  static native void cancel(long interpreter);

  static native boolean selfTest(long interpreter);

  static native void resetState(long interpreter);

  static native byte[] saveState(long interpreter);

  static native void restoreState(long interpreter, byte[] saved);

  // pipeline_binding.cc has these. Each run gives the fields of a Result.

  static native long createPipeline(long model, int threads);

  static native void freePipeline(long pipeline);

  static native void cancelPipeline(long pipeline);

  static native Object[] runImage(
      long pipeline, byte[] pixels, int width, int height, int channels, int rowStride);

  static native Object[] runText(long pipeline, byte[] text);

  static native Object[] runAudio(
      long pipeline, float[] samples, int channels, int sampleRate, byte[] language);

  // generator_binding.cc has the rest.

  static native long createGenerator(long model, int threads, int context);

  static native void freeGenerator(long generator);

  static native int context(long generator);

  /** Temperature, top-k, top-p, min-p and the repetition penalty. */
  static native double[] defaults(long generator);

  static native int[] encode(long generator, byte[] text);

  static native byte[] decode(long generator, int[] tokens);

  static native float[] feed(long generator, int[] tokens);

  /** Begins a chat's reply; or where {@code roles} is null, goes on from the one text. */
  static native void begin(
      long generator,
      byte[][] roles,
      byte[][] texts,
      long seed,
      int maxTokens,
      int topK,
      float temperature,
      float topP,
      float minP,
      float repetitionPenalty,
      byte[][] stop);

  /** Gives a piece's text. {@code facts} gets its ending and its three counts of tokens. */
  static native byte[] next(long generator, int[] facts);

  static native void cancelGenerator(long generator);

  static native void resetGenerator(long generator);

  static native byte[] saveConversation(long generator);

  static native void restoreConversation(long generator, byte[] saved);
}
