package edgeflow;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A .eflow file, checked in full. Any number of interpreters and threads may share it. */
public final class Model implements AutoCloseable {
  private static final int ALIGNMENT = 64;
  private static final int LEAST_ALIGNMENT = 8;

  /** By name. The first is the default. */
  public final Map<String, Signature> signatures;

  public final Map<String, String> metadata;

  /** The names of its classes, in order. Empty where it has none. */
  public final List<String> labels;

  private final long handle;
  // The runtime reads the weights from here, so it must not be collected.
  private ByteBuffer contents;
  private boolean closed;
  // The owner until it closes the model, and each open interpreter, pipeline and generator.
  private int users = 1;

  private Model(long handle, ByteBuffer contents) {
    this.handle = handle;
    this.contents = contents;
    Map<String, Signature> byName = new LinkedHashMap<>();
    for (int i = 0; i < Native.signatureCount(handle); ++i) {
      Signature signature = Native.signature(handle, i);
      byName.put(signature.name, signature);
    }
    Map<String, String> entries = new LinkedHashMap<>();
    for (int i = 0; i < Native.metadataCount(handle); ++i) {
      String key = Native.text(Native.metadata(handle, i, true));
      entries.put(key, Native.text(Native.metadata(handle, i, false)));
    }
    List<String> names = new ArrayList<>();
    for (int i = 0, count = Native.labelCount(handle); i < count; ++i) {
      names.add(Native.text(Native.label(handle, i)));
    }
    labels = Collections.unmodifiableList(names);
    signatures = Collections.unmodifiableMap(byName);
    metadata = Collections.unmodifiableMap(entries);
  }

  /** Maps a file. Replace it by renaming another over it, never by writing into it. */
  public static Model open(String path) {
    if (path.indexOf('\0') >= 0) {
      throw new EdgeflowException(EdgeflowException.Kind.BAD_MODEL, "a path cannot hold a NUL");
    }
    return new Model(Native.open(Native.terminated(path)), null);
  }

  /**
   * Loads the buffer's remaining bytes. A direct buffer that is aligned to 8, such as a mapped
   * asset, is read in place and must not change; any other is copied.
   */
  public static Model load(ByteBuffer bytes) {
    ByteBuffer contents = bytes.slice();
    int size = contents.remaining();
    if (!contents.isDirect() || Native.address(contents) % LEAST_ALIGNMENT != 0) {
      ByteBuffer room = ByteBuffer.allocateDirect(size + ALIGNMENT);
      room.position((int) (-Native.address(room) & (ALIGNMENT - 1)));
      room.duplicate().put(contents);
      contents = room.slice();
    }
    return new Model(Native.load(contents, size), contents);
  }

  /** Its memory is freed once its interpreters, pipelines and generators are closed too. */
  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      release();
    }
  }

  synchronized long newInterpreter(int threads) {
    long interpreter = Native.create(openHandle(), threads);
    ++users;
    return interpreter;
  }

  synchronized long newPipeline(int threads) {
    long pipeline = Native.createPipeline(openHandle(), threads);
    ++users;
    return pipeline;
  }

  synchronized long newGenerator(int threads, int context) {
    long generator = Native.createGenerator(openHandle(), threads, context);
    ++users;
    return generator;
  }

  private long openHandle() {
    if (closed) {
      throw new IllegalStateException("the model is closed");
    }
    return handle;
  }

  synchronized void release() {
    if (--users == 0) {
      Native.freeModel(handle);
      contents = null;
    }
  }
}
