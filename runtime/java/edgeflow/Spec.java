package edgeflow;

import java.util.Arrays;

/** An input or output. */
public final class Spec {
  public final String name;
  public final DataType type;

  /** If not 0, an integer q stands for (q - zeroPoint) * scale. */
  public final float scale;

  public final int zeroPoint;
  private final long[] shape;

  Spec(byte[] name, int type, long[] shape, float scale, int zeroPoint) {
    this.name = Native.text(name);
    this.type = DataType.values()[type];
    this.shape = shape;
    this.scale = scale;
    this.zeroPoint = zeroPoint;
  }

  /** -1 where a size is free. */
  public long[] shape() {
    return shape.clone();
  }

  @Override
  public String toString() {
    return name + ": " + type + Arrays.toString(shape);
  }
}
