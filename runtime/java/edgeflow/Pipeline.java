package edgeflow;

import java.nio.charset.StandardCharsets;

/**
 * Runs the task that is stored in a model, from pixels, text or sound to the answer. Threads that
 * share a pipeline take turns; to run side by side, give each its own over one {@link Model}.
 */
public final class Pipeline implements AutoCloseable {
  private static final float FULL_SCALE_OF_SHORT = 32768;

  private final Model model;
  // Changed under both locks, since cancel() cannot wait for the run that holds `this`.
  private final Object cancelling = new Object();
  private long handle;

  /** Uses every big core that the process may. */
  public Pipeline(Model model) {
    this(model, 0);
  }

  /** Results do not depend on {@code threads}, which counts the caller. */
  public Pipeline(Model model, int threads) {
    this.model = model;
    handle = model.newPipeline(threads);
  }

  /** Rows from the top, with no gaps. The array's length says if they are grey, RGB or RGBA. */
  public Result run(byte[] pixels, int width, int height) {
    long area = area(width, height);
    if (pixels.length % area != 0) {
      throw doNotFill(pixels.length + " bytes", width, height);
    }
    return run(pixels, width, height, (int) (pixels.length / area), 0);
  }

  /** {@code rowStride} is the bytes from one row's start to the next; 0 means there is no gap. */
  public synchronized Result run(byte[] pixels, int width, int height, int channels, int rowStride) {
    area(width, height);
    long row = (long) width * channels;
    if (rowStride < 0) {
      throw EdgeflowException.badInput("the row stride cannot be " + rowStride);
    }
    if (row > pixels.length || (height - 1) * Math.max(row, rowStride) + row > pixels.length) {
      throw doNotFill(pixels.length + " bytes", width, height);
    }
    return result(Native.runImage(open(), pixels, width, height, channels, rowStride));
  }

  /** Pixels as 0xAARRGGBB, which Bitmap.getPixels and BufferedImage.getRGB give. */
  public Result run(int[] argb, int width, int height) {
    if (argb.length != area(width, height)) {
      throw doNotFill(argb.length + " pixels", width, height);
    }
    byte[] rgb = new byte[Math.multiplyExact(argb.length, 3)];
    for (int i = 0; i < argb.length; ++i) {
      rgb[3 * i] = (byte) (argb[i] >> 16);
      rgb[3 * i + 1] = (byte) (argb[i] >> 8);
      rgb[3 * i + 2] = (byte) argb[i];
    }
    return run(rgb, width, height);
  }

  /** A text that is too long for the model is cut: see {@link Result#droppedTokens}. */
  public synchronized Result run(String text) {
    if (!StandardCharsets.UTF_8.newEncoder().canEncode(text)) {
      throw EdgeflowException.badInput("the text has half a surrogate pair");
    }
    return result(Native.runText(open(), Native.bytes(text)));
  }

  /** One channel, from -1 to 1. */
  public Result run(float[] samples, int sampleRate) {
    return run(samples, sampleRate, 1, null);
  }

  /**
   * The channels of each frame lie side by side, and are averaged. {@code language}, such as "en",
   * says which is spoken; null leaves that to the model.
   */
  public synchronized Result run(float[] samples, int sampleRate, int channels, String language) {
    if (channels < 1 || samples.length % channels != 0) {
      throw EdgeflowException.badInput(
          samples.length + " samples are not whole frames of " + channels + " channels");
    }
    if (language != null && language.indexOf('\0') >= 0) {
      throw EdgeflowException.badInput("a language cannot hold a NUL");
    }
    byte[] spoken = language == null ? null : Native.terminated(language);
    return result(Native.runAudio(open(), samples, channels, sampleRate, spoken));
  }

  /** One channel of 16-bit samples, which AudioRecord gives. */
  public Result run(short[] samples, int sampleRate) {
    return run(samples, sampleRate, 1, null);
  }

  public Result run(short[] samples, int sampleRate, int channels, String language) {
    float[] scaled = new float[samples.length];
    for (int i = 0; i < samples.length; ++i) {
      scaled[i] = samples[i] / FULL_SCALE_OF_SHORT;
    }
    return run(scaled, sampleRate, channels, language);
  }

  /** From another thread: makes the run in progress fail as CANCELLED after its present op. */
  public void cancel() {
    synchronized (cancelling) {
      Native.cancelPipeline(handle);
    }
  }

  /** Waits for a run in progress. */
  @Override
  public synchronized void close() {
    synchronized (cancelling) {
      if (handle != 0) {
        Native.freePipeline(handle);
        handle = 0;
        model.release();
      }
    }
  }

  private static long area(int width, int height) {
    if (width < 1 || height < 1) {
      throw EdgeflowException.badInput(
          "the image is empty: it is " + width + " pixels wide and " + height + " high");
    }
    return (long) width * height;
  }

  private static EdgeflowException doNotFill(String given, int width, int height) {
    return EdgeflowException.badInput(given + " are not an image of " + width + " by " + height);
  }

  private Result result(Object[] fields) {
    return new Result(fields, model.labels);
  }

  private long open() {
    if (handle == 0) {
      throw new IllegalStateException("the pipeline is closed");
    }
    return handle;
  }
}
