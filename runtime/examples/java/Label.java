import edgeflow.*;
import java.awt.image.BufferedImage;

class Label {
  public static void main(String[] args) throws Exception {
    BufferedImage photo = javax.imageio.ImageIO.read(new java.io.File(args[1]));
    int width = photo.getWidth(), height = photo.getHeight();
    int[] pixels = photo.getRGB(0, 0, width, height, null, 0, width);
    try (Model model = Model.open(args[0]); Pipeline pipeline = new Pipeline(model)) {
      Prediction best = pipeline.run(pixels, width, height).predictions.get(0);
      System.out.println(best.label + " " + best.score);
    }
  }
}
