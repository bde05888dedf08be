#include "pipeline/media.h"

#include <cmath>

#include "pipeline/runner.h"
#include "platform/cpu.h"

namespace edgeflow::pipeline {
namespace {

constexpr Index kRgb = 3;
constexpr int kMostAudioChannels = 8;
// Floats may overshoot 1 a little. Far beyond it, they are integers that nobody scaled.
constexpr float kLoudest = 64;

void convert_row(const uint8_t* from, Index width, Index channels, uint8_t* to) {
  if (channels == kRgb) return copy_bytes(to, from, width * kRgb);
  const Index step = channels == 1 ? 0 : 1;
  for (Index x = 0; x < width; ++x, from += channels, to += kRgb) {
    to[0] = from[0];
    to[1] = from[step];
    to[2] = from[2 * step];
  }
}

}  // namespace

Status as_rgb(const ef_image& image, Heap& heap, Buffer& room, Tensor& pixels) {
  const Index width = image.width;
  const Index height = image.height;
  const Index channels = image.channels;
  EF_REQUIRE(width > 0 && height > 0, "the image is empty: it is {} pixels wide and {} high", width,
             height);
  EF_REQUIRE(channels == 1 || channels == 3 || channels == 4,
             "an image has 1 channel (grey), 3 (RGB) or 4 (RGBA), not {}", channels);
  EF_REQUIRE(image.pixels, "the image's pixels are null");
  EF_REQUIRE(capped_product(height, width, greater(channels, kRgb)) <= kMaxBytes &&
                 image.row_stride <= static_cast<size_t>(kMaxBytes / height),
             "an image of {} by {} pixels is over the limit", width, height);
  const Index row_bytes = width * channels;
  const Index stride = image.row_stride ? static_cast<Index>(image.row_stride) : row_bytes;
  EF_REQUIRE(stride >= row_bytes, "a row takes {} bytes, so the row stride cannot be {}", row_bytes,
             stride);

  pixels = tensor_over(image.pixels, EF_UINT8, {height, width, kRgb});
  if (channels == kRgb && stride == row_bytes) return {};
  EF_TRY(room.reserve(heap, pixels.bytes()));
  pixels.data = room.data();
  for (Index y = 0; y < height; ++y) {
    convert_row(image.pixels + y * stride, width, channels,
                pixels.as<uint8_t>() + y * width * kRgb);
  }
  return {};
}

Status as_mono(const ef_audio& audio, Heap& heap, Buffer& room, Span<float>& samples) {
  const Index channels = audio.channels;
  EF_REQUIRE(audio.sample_rate > 0, "{} is not a sample rate", audio.sample_rate);
  EF_REQUIRE(channels > 0 && channels <= kMostAudioChannels,
             "a sound has from 1 to {} channels, not {}", kMostAudioChannels, channels);
  EF_REQUIRE(audio.samples || !audio.frames, "the sound's samples are null");
  EF_REQUIRE(audio.frames <= kMaxBytes / sizeof(float) / channels,
             "the sound's length is over the limit");
  const auto frames = static_cast<Index>(audio.frames);

  const StandardFloatMode mode;
  for (const float sample : Span<float>{audio.samples, frames * channels}) {
    EF_REQUIRE(std::isfinite(sample), "the sound has a sample that is infinite or not a number");
    EF_REQUIRE(std::fabs(sample) <= kLoudest,
               "the sound's samples must go from -1 to 1; divide 16-bit ones by 32768");
  }
  samples = {audio.samples, frames};
  if (channels == 1) return {};
  EF_TRY(room.reserve(heap, capped_product(frames, sizeof(float))));
  auto* mono = reinterpret_cast<float*>(room.data());
  for (Index frame = 0; frame < frames; ++frame) {
    float sum = 0;
    for (Index c = 0; c < channels; ++c) sum += audio.samples[frame * channels + c];
    mono[frame] = sum / static_cast<float>(channels);
  }
  samples.data = mono;
  return {};
}

}  // namespace edgeflow::pipeline
