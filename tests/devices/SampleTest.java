package edgeflow.sample;

import java.awt.image.BufferedImage;
import java.io.File;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import javax.imageio.ImageIO;

/** Calls the Android sample's Classifier as its activity does, and prints the answer. */
class SampleTest {
  public static void main(String[] args) throws Exception {
    BufferedImage photo = ImageIO.read(new File(args[1]));
    int width = photo.getWidth();
    int height = photo.getHeight();
    int[] pixels = photo.getRGB(0, 0, width, height, null, 0, width);
    try (FileChannel file = FileChannel.open(Path.of(args[0]));
        Classifier classifier =
            new Classifier(file.map(FileChannel.MapMode.READ_ONLY, 0, file.size()))) {
      System.out.print(classifier.describe(pixels, width, height));
    }
  }
}
