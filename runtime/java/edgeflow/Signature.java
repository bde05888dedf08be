package edgeflow;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** An entry point of a model. */
public final class Signature {
  public final String name;
  public final List<Spec> inputs;
  public final List<Spec> outputs;
  final int index;

  Signature(int index, byte[] name, Spec[] inputs, Spec[] outputs) {
    this.index = index;
    this.name = Native.text(name);
    this.inputs = Collections.unmodifiableList(Arrays.asList(inputs));
    this.outputs = Collections.unmodifiableList(Arrays.asList(outputs));
  }
}
