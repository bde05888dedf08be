package edgeflow;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Row-major elements in a direct buffer, which a run reads in place. */
public final class Tensor {
  final DataType type;
  final long[] shape;
  final ByteBuffer data;

  private Tensor(DataType type, long[] shape) {
    long bytes = type.size;
    for (long size : shape) {
      if (size < 0 || size > Integer.MAX_VALUE || bytes * size > Integer.MAX_VALUE) {
        throw EdgeflowException.badInput("a buffer cannot hold " + type + Arrays.toString(shape));
      }
      bytes *= size;
    }
    this.type = type;
    this.shape = shape;
    data = ByteBuffer.allocateDirect((int) bytes);
  }

  /** Fill it through {@link #buffer}, and use it for any number of runs. */
  public static Tensor zeros(DataType type, long... shape) {
    return new Tensor(type, shape.clone());
  }

  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = sizedFor(DataType.FLOAT32, values.length, shape);
    tensor.buffer().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(int[] values, long... shape) {
    Tensor tensor = sizedFor(DataType.INT32, values.length, shape);
    tensor.buffer().asIntBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = sizedFor(DataType.INT64, values.length, shape);
    tensor.buffer().asLongBuffer().put(values);
    return tensor;
  }

  /** UINT8, such as pixels. */
  public static Tensor of(byte[] values, long... shape) {
    return of(DataType.UINT8, values, shape);
  }

  /** {@code type} is UINT8, INT8 or BOOL. */
  public static Tensor of(DataType type, byte[] values, long... shape) {
    requireOneByte(type);
    Tensor tensor = sizedFor(type, values.length, shape);
    tensor.buffer().put(values);
    return tensor;
  }

  private static void requireOneByte(DataType type) {
    if (type.size != 1) {
      throw EdgeflowException.badInput("a byte[] holds UINT8, INT8 or BOOL, not " + type);
    }
  }

  private static Tensor sizedFor(DataType type, int count, long[] shape) {
    Tensor tensor = zeros(type, shape);
    if (tensor.count() != count) {
      throw EdgeflowException.badInput(count + " values do not fill " + Arrays.toString(shape));
    }
    return tensor;
  }

  public DataType type() {
    return type;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** A writable view of the elements, little-endian and at position 0. */
  public ByteBuffer buffer() {
    return data.duplicate().order(ByteOrder.LITTLE_ENDIAN);
  }

  public float[] toFloatArray() {
    float[] values = new float[count()];
    bufferOf(DataType.FLOAT32).asFloatBuffer().get(values);
    return values;
  }

  public int[] toIntArray() {
    int[] values = new int[count()];
    bufferOf(DataType.INT32).asIntBuffer().get(values);
    return values;
  }

  public long[] toLongArray() {
    long[] values = new long[count()];
    bufferOf(DataType.INT64).asLongBuffer().get(values);
    return values;
  }

  /** Of UINT8, INT8 or BOOL. */
  public byte[] toByteArray() {
    requireOneByte(type);
    byte[] values = new byte[count()];
    buffer().get(values);
    return values;
  }

  @Override
  public String toString() {
    return type + Arrays.toString(shape);
  }

  private int count() {
    return data.capacity() / type.size;
  }

  private ByteBuffer bufferOf(DataType wanted) {
    if (type != wanted) {
      throw EdgeflowException.badInput("the tensor is " + this + ", not " + wanted);
    }
    return buffer();
  }
}
