import edgeflow.*;

class Embed {
  public static void main(String[] args) {
    try (Model model = Model.open(args[0]); Pipeline pipeline = new Pipeline(model)) {
      for (float value : pipeline.run(args[1]).values) {
        System.out.println(value);
      }
    }
  }
}
