import EdgeflowKit
import Foundation
import ImageIO

/// Names what is in a photo. As an actor, it works on one at a time, away from the main thread.
actor Classifier {
  private var loaded: Pipeline?

  /// The likeliest labels with their scores, one on each line.
  func describe(_ photo: Data) throws -> String {
    let pipeline =
      try loaded
      ?? Pipeline(contentsOf: Bundle.main.bundleURL.appendingPathComponent("classifier.eflow"))
    loaded = pipeline
    return try pipeline.run(decode(photo)).predictions.prefix(3)
      .map { $0.label + String(format: " %.2f", $0.score) }
      .joined(separator: "\n")
  }

  /// The photo, upright, and shrunk if it is far larger than a model needs.
  private func decode(_ photo: Data) throws -> CGImage {
    let options: [CFString: Any] = [
      kCGImageSourceCreateThumbnailFromImageAlways: true,
      kCGImageSourceCreateThumbnailWithTransform: true,
      kCGImageSourceThumbnailMaxPixelSize: 1024,
    ]
    guard let source = CGImageSourceCreateWithData(photo as CFData, nil),
      let image = CGImageSourceCreateThumbnailAtIndex(source, 0, options as CFDictionary)
    else { throw CocoaError(.fileReadCorruptFile) }
    return image
  }
}
