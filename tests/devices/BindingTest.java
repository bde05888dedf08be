import edgeflow.DataType;
import edgeflow.EdgeflowException;
import edgeflow.EdgeflowException.Kind;
import edgeflow.Interpreter;
import edgeflow.Model;
import edgeflow.Signature;
import edgeflow.Tensor;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** BindingTest FOLDER, which test_java.py fills and then reads. */
public final class BindingTest {
  static Path folder;

  static byte[] read(String name) throws Exception {
    return Files.readAllBytes(folder.resolve(name));
  }

  static void fails(Kind kind, String words, Runnable action) {
    try {
      action.run();
    } catch (EdgeflowException error) {
      assert error.kind == kind && error.getMessage().contains(words) : error;
      return;
    }
    throw new AssertionError("no failure with: " + words);
  }

  static void isClosed(Runnable action) {
    try {
      action.run();
    } catch (IllegalStateException error) {
      return;
    }
    throw new AssertionError("it is not closed");
  }

  static float count(Interpreter interpreter, float step) {
    return interpreter.run(Tensor.of(new float[] {step, 0, 0}, 3))[0].toFloatArray()[0];
  }

  static void aModelDescribesItself(Model model) {
    assert List.copyOf(model.signatures.keySet()).equals(List.of("count", "product", "spin"));
    Signature product = model.signatures.get("product");
    assert product.inputs.toString().equals("[rows: FLOAT32[-1, 64]]") : product.inputs;
    assert model.metadata.get("note").equals("\u6570 \uD83D\uDD22");
  }

  static void mistakesAreNamed(Model model) throws Exception {
    fails(Kind.BAD_MODEL, "no \uD83D\uDD22", () -> Model.open("no \uD83D\uDD22"));
    fails(Kind.BAD_MODEL, "empty", () -> Model.load(ByteBuffer.allocateDirect(0)));
    byte[] damaged = read("sample.eflow");
    damaged[100] ^= 1;
    fails(Kind.BAD_MODEL, "damaged", () -> Model.load(ByteBuffer.wrap(damaged)));
    fails(Kind.BAD_INPUT, "do not fill", () -> Tensor.of(new int[5], 2, 2));
    fails(Kind.BAD_INPUT, "cannot hold", () -> Tensor.zeros(DataType.INT64, 1 << 20, 1 << 20));
    fails(Kind.BAD_INPUT, "not FLOAT32", () -> Tensor.of(new long[1]).toFloatArray());
    fails(Kind.BAD_INPUT, "threads", () -> new Interpreter(model, -1));
    try (Interpreter user = new Interpreter(model)) {
      fails(Kind.BAD_INPUT, "[count, product, spin]", () -> user.run("sum"));
      fails(Kind.BAD_INPUT, "1 inputs", () -> user.run());
      fails(Kind.BAD_INPUT, "not int32[3]", () -> user.run(Tensor.of(new int[3], 3)));
      fails(Kind.BAD_INPUT, "rank", () -> user.run(Tensor.zeros(DataType.FLOAT32, new long[9])));
      Tensor empty = user.run("product", Tensor.zeros(DataType.FLOAT32, 0, 64))[0];
      assert Arrays.equals(empty.shape(), new long[] {0, 64});
    }
  }

  static void stateMovesBetweenBindings(Model model) throws Exception {
    try (Interpreter user = new Interpreter(model, 1)) {
      user.restoreState(read("from-python.state"));
      fails(Kind.BAD_INPUT, "cut short", () -> user.restoreState(new byte[0]));
      assert user.selfTest() && count(user, 2) == 42;
      Files.write(folder.resolve("from-java.state"), user.saveState());
      user.resetState();
      assert count(user, 2) == 2;
    }
  }

  static void anotherThreadCancels(Model model) throws Exception {
    try (Interpreter user = new Interpreter(model, 1)) {
      Tensor forever = Tensor.zeros(DataType.BOOL);
      forever.buffer().put((byte) 1);
      CompletableFuture<Void> run =
          CompletableFuture.runAsync(
              () -> fails(Kind.CANCELLED, "cancelled", () -> user.run("spin", forever)));
      for (; !run.isDone(); Thread.sleep(1)) {
        user.cancel();
      }
      run.get();
    }
  }

  static void closingInAnyOrderIsSafe() throws Exception {
    byte[] bytes = read("sample.eflow");
    ByteBuffer misaligned = ByteBuffer.allocateDirect(bytes.length + 1).position(1);
    misaligned.duplicate().put(bytes);
    Model model = Model.load(misaligned);
    Interpreter user = new Interpreter(model);
    model.close();
    model.close();
    System.gc();
    assert count(user, 1) == 1;
    isClosed(() -> new Interpreter(model));
    user.close();
    user.close();
    user.cancel();
    isClosed(() -> count(user, 1));
  }

  static void classify() throws Exception {
    Tensor images = Tensor.zeros(DataType.FLOAT32, 4, 3, 8, 8);
    images.buffer().put(read("images.bin"));
    try (Model model = Model.load(ByteBuffer.wrap(read("cnn.eflow")));
        Interpreter user = new Interpreter(model, 2)) {
      byte[] scores = new byte[4 * 5 * 4];
      user.run(images)[0].buffer().get(scores);
      Files.write(folder.resolve("scores.bin"), scores);
      fails(Kind.BAD_MODEL, "no self-test", user::selfTest);
    }
  }

  public static void main(String[] arguments) throws Exception {
    folder = Path.of(arguments[0]);
    try (Model model = Model.open(folder.resolve("sample.eflow").toString())) {
      aModelDescribesItself(model);
      mistakesAreNamed(model);
      stateMovesBetweenBindings(model);
      anotherThreadCancels(model);
    }
    closingInAnyOrderIsSafe();
    classify();
    System.out.println(Interpreter.instructionSet());
  }
}
