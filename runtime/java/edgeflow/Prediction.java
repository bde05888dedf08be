package edgeflow;

/** A class with its score, and for a detection its box in the image's pixels. */
public final class Prediction {
  /** Where the class has no name, its number as text. */
  public final String label;

  /** The class's number. */
  public final int index;

  public final float score;
  public final float left;
  public final float top;
  public final float right;
  public final float bottom;

  Prediction(String label, int index, float[] scoreAndBox) {
    this.label = label;
    this.index = index;
    score = scoreAndBox[0];
    left = scoreAndBox[1];
    top = scoreAndBox[2];
    right = scoreAndBox[3];
    bottom = scoreAndBox[4];
  }

  @Override
  public String toString() {
    return label + ": " + score;
  }
}
