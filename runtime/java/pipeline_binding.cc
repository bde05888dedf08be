// The native methods behind edgeflow/Pipeline.java, which checks that the arrays are long enough.
#include <jni.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "crossing.h"
#include "edgeflow.h"

using namespace edgeflow::jni;

namespace {

// The arrays that the constructor of edgeflow/Result.java takes, or null after an exception.
jobjectArray fields_of(JNIEnv* env, const ef_result& result) {
  if (std::max(result.value_count, 5 * result.prediction_count) > INT32_MAX) {
    raise(env, EF_OUT_OF_MEMORY, "the result is too large for a Java array");
    return nullptr;
  }
  std::vector<jint> indices;
  std::vector<jfloat> numbers;
  for (size_t i = 0; i < result.prediction_count; ++i) {
    const ef_prediction& each = result.predictions[i];
    indices.push_back(each.index);
    numbers.insert(numbers.end(), {each.score, each.left, each.top, each.right, each.bottom});
  }
  const std::vector<jlong> shape(result.shape, result.shape + result.rank);
  const jlong counts[] = {static_cast<jlong>(result.read_tokens),
                          static_cast<jlong>(result.dropped_tokens),
                          static_cast<jlong>(result.unfinished_windows)};

  constexpr jsize kFields = 6;
  jclass object = env->FindClass("java/lang/Object");
  jobjectArray fields = object ? env->NewObjectArray(kFields, object, nullptr) : nullptr;
  jsize filled = 0;
  const auto add = [&](jobject array) {
    if (array) env->SetObjectArrayElement(fields, filled++, array);
    return array != nullptr;
  };
  const bool whole = fields && add(array_to_java(env, indices.data(), indices.size())) &&
                     add(array_to_java(env, numbers.data(), numbers.size())) &&
                     add(array_to_java(env, result.values, result.value_count)) &&
                     add(array_to_java(env, shape.data(), shape.size())) &&
                     add(to_java(env, result.text.data, result.text.size)) &&
                     add(array_to_java(env, counts, std::size(counts)));
  return whole ? fields : nullptr;
}

}  // namespace

EF_NATIVE(jlong, createPipeline, jclass, jlong model, jint threads) {
  ef_pipeline* pipeline = nullptr;
  succeeded(env, ef_pipeline_create(model_at(model), threads, nullptr, 0, &pipeline));
  return reinterpret_cast<jlong>(pipeline);
}

EF_NATIVE(void, freePipeline, jclass, jlong handle) { ef_pipeline_free(pipeline_at(handle)); }

EF_NATIVE(void, cancelPipeline, jclass, jlong handle) { ef_pipeline_cancel(pipeline_at(handle)); }

EF_NATIVE(jobjectArray, runImage, jclass, jlong handle, jbyteArray given, jint width, jint height,
          jint channels, jint row_stride) {
  jbyte* pixels = env->GetByteArrayElements(given, nullptr);
  if (!pixels) return nullptr;
  const ef_image image = {reinterpret_cast<const uint8_t*>(pixels), width, height, channels,
                          static_cast<size_t>(row_stride)};
  ef_result result = {};
  const ef_status status = ef_pipeline_run_image(pipeline_at(handle), &image, &result);
  env->ReleaseByteArrayElements(given, pixels, JNI_ABORT);
  return succeeded(env, status) ? fields_of(env, result) : nullptr;
}

EF_NATIVE(jobjectArray, runText, jclass, jlong handle, jbyteArray given) {
  const std::vector<char> text = from_java(env, given);
  ef_result result = {};
  const ef_status status =
      ef_pipeline_run_text(pipeline_at(handle), text.data(), text.size(), &result);
  return succeeded(env, status) ? fields_of(env, result) : nullptr;
}

EF_NATIVE(jobjectArray, runAudio, jclass, jlong handle, jfloatArray given, jint channels,
          jint sample_rate, jbyteArray given_language) {
  const std::vector<char> language =
      given_language ? from_java(env, given_language) : std::vector<char>();
  const auto frames = static_cast<size_t>(env->GetArrayLength(given) / channels);
  jfloat* samples = env->GetFloatArrayElements(given, nullptr);
  if (!samples) return nullptr;
  const ef_audio audio = {samples, frames, channels, sample_rate,
                          given_language ? language.data() : nullptr};
  ef_result result = {};
  const ef_status status = ef_pipeline_run_audio(pipeline_at(handle), &audio, &result);
  // The result may be a view of the samples, so it is copied first.
  jobjectArray fields = succeeded(env, status) ? fields_of(env, result) : nullptr;
  env->ReleaseFloatArrayElements(given, samples, JNI_ABORT);
  return fields;
}
