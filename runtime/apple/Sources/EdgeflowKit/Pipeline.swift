import CoreGraphics
import Edgeflow
import Foundation

/// A model that was converted with its task. One thread at a time may run it.
public final class Pipeline {
  private var model: OpaquePointer?
  private var pipeline: OpaquePointer?

  /// With 0 threads, it uses the performance cores.
  public init(contentsOf file: URL, threads: Int32 = 0) throws {
    try check(ef_model_open(file.path, 0, &model))
    try check(ef_pipeline_create(model, threads, nil, 0, &pipeline))
  }

  deinit {
    ef_pipeline_free(pipeline)
    ef_model_free(model)
  }

  /// The image must be upright, since a `CGImage` does not know a photo's orientation.
  public func run(_ image: CGImage) throws -> Answer {
    guard let colors = CGColorSpace(name: CGColorSpace.sRGB),
      let canvas = CGContext(
        data: nil, width: image.width, height: image.height, bitsPerComponent: 8, bytesPerRow: 0,
        space: colors, bitmapInfo: CGImageAlphaInfo.noneSkipLast.rawValue),
      let pixels = canvas.data?.assumingMemoryBound(to: UInt8.self)
    else { throw EdgeflowError(status: EF_OUT_OF_MEMORY, message: "no memory for the pixels") }
    canvas.draw(image, in: CGRect(x: 0, y: 0, width: image.width, height: image.height))
    var rgba = ef_image(
      pixels: pixels, width: Int32(image.width), height: Int32(image.height), channels: 4,
      row_stride: canvas.bytesPerRow)
    return try withExtendedLifetime(canvas) {
      try answer { result in ef_pipeline_run_image(pipeline, &rgba, &result) }
    }
  }

  public func run(_ text: String) throws -> Answer {
    try answer { result in ef_pipeline_run_text(pipeline, text, text.utf8.count, &result) }
  }

  /// One channel of samples from -1 to 1.
  public func run(_ samples: [Float], sampleRate: Int32) throws -> Answer {
    try samples.withUnsafeBufferPointer { buffer in
      var audio = ef_audio(
        samples: buffer.baseAddress, frames: buffer.count, channels: 1, sample_rate: sampleRate,
        language: nil)
      return try answer { result in ef_pipeline_run_audio(pipeline, &audio, &result) }
    }
  }

  private func answer(from run: (inout ef_result) -> ef_status) throws -> Answer {
    // The result points into the pipeline until it has been copied.
    try withExtendedLifetime(self) {
      var result = ef_result()
      try check(run(&result))
      return Answer(result)
    }
  }
}

public struct EdgeflowError: LocalizedError {
  public let status: ef_status
  public let message: String

  public var errorDescription: String? { message }
}

private func check(_ status: ef_status) throws {
  if status != EF_OK {
    throw EdgeflowError(status: status, message: String(cString: ef_last_error()))
  }
}
