import CoreGraphics
import Edgeflow

/// What a pipeline gave. The parts that its task does not use are empty.
public struct Answer: Sendable {
  /// Best first.
  public let predictions: [Prediction]
  /// An embedding, or the scores in the classes' order.
  public let values: [Float]
  /// A transcript.
  public let text: String
  /// If not 0, a text was too long for the model, and lost this many tokens.
  public let droppedTokens: Int
  /// If not 0, the model reached its length limit, and a transcript may lack words.
  public let unfinishedWindows: Int

  init(_ result: ef_result) {
    predictions = UnsafeBufferPointer(start: result.predictions, count: result.prediction_count)
      .map { Prediction($0) }
    values = Array(UnsafeBufferPointer(start: result.values, count: result.value_count))
    let bytes = UnsafeRawBufferPointer(start: result.text.data, count: result.text.size)
    text = String(decoding: bytes, as: UTF8.self)
    droppedTokens = result.dropped_tokens
    unfinishedWindows = result.unfinished_windows
  }
}

public struct Prediction: Sendable {
  public let label: String
  /// The class's number.
  public let index: Int
  public let score: Float
  /// A detection's box, in pixels from the image's top left corner.
  public let box: CGRect

  init(_ found: ef_prediction) {
    label = String(cString: found.label)
    index = Int(found.index)
    score = found.score
    box = CGRect(
      x: Double(found.left), y: Double(found.top),
      width: Double(found.right - found.left), height: Double(found.bottom - found.top))
  }
}
