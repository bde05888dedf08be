// How handles, bytes and errors cross between Java and C.
//
// With an exception pending no other JNI call may be made, so each step that can throw is checked.
#pragma once

#include <jni.h>

#include <cstring>
#include <vector>

#include "edgeflow.h"

#define EF_NATIVE(Result, name, ...) \
  extern "C" JNIEXPORT Result Java_edgeflow_Native_##name([[maybe_unused]] JNIEnv* env, __VA_ARGS__)

namespace edgeflow::jni {

// Drops a reference at the end of a loop's turn, since a call may hold only so many.
template <typename T = jobject>
struct Local {
  Local(JNIEnv* env, jobject value) : env(env), value(static_cast<T>(value)) {}
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
  ~Local() { env->DeleteLocalRef(value); }

  JNIEnv* env;
  T value;
};

// NOLINTBEGIN(performance-no-int-to-ptr): Java holds handles as numbers.
inline ef_model* model_at(jlong handle) { return reinterpret_cast<ef_model*>(handle); }
inline ef_interpreter* interpreter_at(jlong handle) {
  return reinterpret_cast<ef_interpreter*>(handle);
}
inline ef_generator* generator_at(jlong handle) { return reinterpret_cast<ef_generator*>(handle); }
inline ef_pipeline* pipeline_at(jlong handle) { return reinterpret_cast<ef_pipeline*>(handle); }
// NOLINTEND(performance-no-int-to-ptr)

inline jbyteArray to_java(JNIEnv* env, const void* bytes, size_t size) {
  jbyteArray array = env->NewByteArray(static_cast<jsize>(size));
  if (array && size) {
    env->SetByteArrayRegion(array, 0, static_cast<jsize>(size), static_cast<const jbyte*>(bytes));
  }
  return array;
}

inline jbyteArray to_java(JNIEnv* env, const char* text) {
  return to_java(env, text, std::strlen(text));
}

inline jintArray array_to_java(JNIEnv* env, const jint* values, size_t count) {
  jintArray array = env->NewIntArray(static_cast<jsize>(count));
  if (array && count) env->SetIntArrayRegion(array, 0, static_cast<jsize>(count), values);
  return array;
}

inline jlongArray array_to_java(JNIEnv* env, const jlong* values, size_t count) {
  jlongArray array = env->NewLongArray(static_cast<jsize>(count));
  if (array && count) env->SetLongArrayRegion(array, 0, static_cast<jsize>(count), values);
  return array;
}

inline jfloatArray array_to_java(JNIEnv* env, const jfloat* values, size_t count) {
  jfloatArray array = env->NewFloatArray(static_cast<jsize>(count));
  if (array && count) env->SetFloatArrayRegion(array, 0, static_cast<jsize>(count), values);
  return array;
}

inline std::vector<char> from_java(JNIEnv* env, jbyteArray array) {
  const jsize size = env->GetArrayLength(array);
  std::vector<char> bytes(size);
  if (size) env->GetByteArrayRegion(array, 0, size, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

// Throws an EdgeflowException once the native method returns.
void raise(JNIEnv* env, ef_status status, const char* message);

inline bool succeeded(JNIEnv* env, ef_status status) {
  if (status != EF_OK) raise(env, status, ef_last_error());
  return status == EF_OK;
}

// `save` is the function of an interpreter or of a generator, as `owner` is.
template <typename Save, typename Owner>
jbyteArray saved_state(JNIEnv* env, Save save, const Owner* owner) {
  size_t size = 0;
  save(owner, nullptr, 0, &size);
  if (size > INT32_MAX) {
    raise(env, EF_OUT_OF_MEMORY, "the state is too large for a Java array");
    return nullptr;
  }
  // Straight into the array, so that a lack of memory is Java's OutOfMemoryError.
  jbyteArray saved = env->NewByteArray(static_cast<jsize>(size));
  void* bytes = saved ? env->GetPrimitiveArrayCritical(saved, nullptr) : nullptr;
  if (!bytes) return nullptr;
  const ef_status status = save(owner, bytes, size, &size);
  env->ReleasePrimitiveArrayCritical(saved, bytes, 0);
  return succeeded(env, status) ? saved : nullptr;
}

template <typename Restore, typename Owner>
void restore_state(JNIEnv* env, Restore restore, Owner* owner, jbyteArray saved) {
  const jsize size = env->GetArrayLength(saved);
  void* bytes = env->GetPrimitiveArrayCritical(saved, nullptr);
  if (!bytes) return;
  const ef_status status = restore(owner, bytes, size);
  env->ReleasePrimitiveArrayCritical(saved, bytes, JNI_ABORT);
  succeeded(env, status);
}

}  // namespace edgeflow::jni
