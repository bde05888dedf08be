package edgeflow;

/** The type of a tensor's elements. The order is that of {@code ef_type}. */
public enum DataType {
  FLOAT32(4),
  FLOAT16(2),
  FLOAT64(8),
  INT8(1),
  INT16(2),
  INT32(4),
  INT64(8),
  UINT8(1),
  UINT16(2),
  UINT32(4),
  UINT64(8),
  /** One byte, 0 or 1. */
  BOOL(1);

  /** Bytes in one element. */
  public final int size;

  DataType(int size) {
    this.size = size;
  }
}
