package edgeflow;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** A pipeline's answer for one sample. What the model's task does not use is empty. */
public final class Result {
  private static final int SCORE_AND_BOX = 5;

  /** Every class, or each thing that was detected, best first. */
  public final List<Prediction> predictions;

  /** Row-major: an embedding, or the scores in the classes' order. */
  public final float[] values;

  /** Of {@link #values}. */
  public final long[] shape;

  /** A transcript. */
  public final String text;

  /** Of a text, with the model's special tokens. */
  public final long readTokens;

  /** If not 0, the text was too long for the model, and this many tokens were cut from it. */
  public final long droppedTokens;

  /** If not 0, a transcript may lack words: the model reached its length limit this many times. */
  public final long unfinishedWindows;

  /** {@code fields} are the arrays that pipeline_binding.cc makes of an ef_result. */
  Result(Object[] fields, List<String> labels) {
    int[] indices = (int[]) fields[0];
    float[] numbers = (float[]) fields[1];
    List<Prediction> list = new ArrayList<>(indices.length);
    for (int i = 0; i < indices.length; ++i) {
      int index = indices[i];
      String label = index < labels.size() ? labels.get(index) : Integer.toString(index);
      float[] scoreAndBox = Arrays.copyOfRange(numbers, i * SCORE_AND_BOX, (i + 1) * SCORE_AND_BOX);
      list.add(new Prediction(label, index, scoreAndBox));
    }
    predictions = Collections.unmodifiableList(list);
    values = (float[]) fields[2];
    shape = (long[]) fields[3];
    text = Native.text((byte[]) fields[4]);
    long[] counts = (long[]) fields[5];
    readTokens = counts[0];
    droppedTokens = counts[1];
    unfinishedWindows = counts[2];
  }
}
