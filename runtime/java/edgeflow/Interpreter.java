package edgeflow;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * Runs a model, holding its working memory and state. Threads that share an interpreter take turns;
 * to run side by side, give each its own over one {@link Model}.
 */
public final class Interpreter implements AutoCloseable {
  private final Model model;
  // Changed under both locks, since cancel() cannot wait for the run that holds `this`.
  private final Object cancelling = new Object();
  private long handle;

  /** Uses every big core that the process may. */
  public Interpreter(Model model) {
    this(model, 0);
  }

  /** Results do not depend on {@code threads}, which counts the caller. */
  public Interpreter(Model model, int threads) {
    this.model = model;
    handle = model.newInterpreter(threads);
  }

  /** The kernels in use, such as "neon". */
  public static String instructionSet() {
    return Native.text(Native.instructionSet());
  }

  /** Runs the default signature. Inputs and outputs are in the model's order. */
  public Tensor[] run(Tensor... inputs) {
    return run(defaultSignature(), inputs);
  }

  /** The outputs are copies, which later runs leave alone. */
  public synchronized Tensor[] run(String signature, Tensor... inputs) {
    Signature entry = find(signature);
    Tensor[] given = inputs.clone();
    for (Tensor input : given) {
      Objects.requireNonNull(input, "an input is null");
    }
    Tensor[] outputs = new Tensor[entry.outputs.size()];
    Native.run(open(), entry.index, given, outputs);
    return outputs;
  }

  /** Runs the default signature. Inputs and outputs are by name. */
  public Map<String, Tensor> run(Map<String, Tensor> inputs) {
    return run(defaultSignature(), inputs);
  }

  /** The outputs are in the model's order. */
  public Map<String, Tensor> run(String signature, Map<String, Tensor> inputs) {
    Signature entry = find(signature);
    Map<String, Tensor> unused = new LinkedHashMap<>(inputs);
    Tensor[] given = new Tensor[entry.inputs.size()];
    for (int i = 0; i < given.length; ++i) {
      given[i] = unused.remove(entry.inputs.get(i).name);
    }
    if (!unused.isEmpty()) {
      String unknown = unused.keySet().iterator().next();
      throw EdgeflowException.badInput(
          "the model has no input \"" + unknown + "\"; it has " + entry.inputs);
    }
    for (int i = 0; i < given.length; ++i) {
      if (given[i] == null) {
        throw EdgeflowException.badInput("missing input " + entry.inputs.get(i));
      }
    }
    Tensor[] results = run(signature, given);
    Map<String, Tensor> outputs = new LinkedHashMap<>();
    for (int i = 0; i < results.length; ++i) {
      outputs.put(entry.outputs.get(i).name, results[i]);
    }
    return outputs;
  }

  /** From another thread: makes the run in progress fail as CANCELLED after its present op. */
  public void cancel() {
    synchronized (cancelling) {
      Native.cancel(handle);
    }
  }

  /** Whether this device gives the bytes that were stored at conversion. */
  public synchronized boolean selfTest() {
    return Native.selfTest(open());
  }

  public synchronized void resetState() {
    Native.resetState(open());
  }

  /** The states that differ from their initial values, in a form that every binding reads. */
  public synchronized byte[] saveState() {
    return Native.saveState(open());
  }

  /** Goes back to a saved state. If it is damaged or another model's, nothing is changed. */
  public synchronized void restoreState(byte[] saved) {
    Native.restoreState(open(), Objects.requireNonNull(saved));
  }

  /** Waits for a run in progress. */
  @Override
  public synchronized void close() {
    synchronized (cancelling) {
      if (handle != 0) {
        Native.freeInterpreter(handle);
        handle = 0;
        model.release();
      }
    }
  }

  private String defaultSignature() {
    return model.signatures.keySet().iterator().next();
  }

  private Signature find(String signature) {
    Signature entry = model.signatures.get(signature);
    if (entry == null) {
      throw EdgeflowException.badInput(
          "the model has no signature \"" + signature + "\"; it has " + model.signatures.keySet());
    }
    return entry;
  }

  private long open() {
    if (handle == 0) {
      throw new IllegalStateException("the interpreter is closed");
    }
    return handle;
  }
}
