// The native methods behind edgeflow/Generator.java.
#include <jni.h>

#include <iterator>
#include <vector>

#include "crossing.h"
#include "edgeflow.h"

using namespace edgeflow::jni;

namespace {

// A copy of a byte[][], and its ef_texts.
struct Texts {
  Texts(JNIEnv* env, jobjectArray arrays) {
    for (jsize i = 0; i < env->GetArrayLength(arrays); ++i) {
      const Local<jbyteArray> array(env, env->GetObjectArrayElement(arrays, i));
      copies.push_back(from_java(env, array.value));
    }
    for (const std::vector<char>& copy : copies) {
      texts.push_back({copy.empty() ? "" : copy.data(), copy.size()});
    }
  }

  std::vector<std::vector<char>> copies;
  std::vector<ef_text> texts;
};

std::vector<int32_t> tokens_from_java(JNIEnv* env, jintArray array) {
  const jsize count = env->GetArrayLength(array);
  std::vector<int32_t> tokens(count);
  if (count) env->GetIntArrayRegion(array, 0, count, tokens.data());
  return tokens;
}

}  // namespace

EF_NATIVE(jlong, createGenerator, jclass, jlong model, jint threads, jint context) {
  ef_generator* generator = nullptr;
  succeeded(env, ef_generator_create(model_at(model), threads, context, &generator));
  return reinterpret_cast<jlong>(generator);
}

EF_NATIVE(void, freeGenerator, jclass, jlong handle) { ef_generator_free(generator_at(handle)); }

EF_NATIVE(jint, context, jclass, jlong handle) {
  return ef_generator_context(generator_at(handle));
}

EF_NATIVE(jdoubleArray, defaults, jclass, jlong handle) {
  ef_reply_options options = {};
  ef_generator_defaults(generator_at(handle), &options);
  const jdouble values[] = {options.temperature, static_cast<jdouble>(options.top_k), options.top_p,
                            options.min_p, options.repetition_penalty};
  jdoubleArray array = env->NewDoubleArray(std::size(values));
  if (array) env->SetDoubleArrayRegion(array, 0, std::size(values), values);
  return array;
}

EF_NATIVE(jintArray, encode, jclass, jlong handle, jbyteArray given) {
  const std::vector<char> text = from_java(env, given);
  const int32_t* tokens = nullptr;
  size_t count = 0;
  const ef_status status = ef_generator_encode(
      generator_at(handle), text.empty() ? "" : text.data(), text.size(), &tokens, &count);
  return succeeded(env, status) ? array_to_java(env, tokens, count) : nullptr;
}

EF_NATIVE(jbyteArray, decode, jclass, jlong handle, jintArray given) {
  const std::vector<int32_t> tokens = tokens_from_java(env, given);
  ef_text text = {};
  const ef_status status =
      ef_generator_decode(generator_at(handle), tokens.data(), tokens.size(), &text);
  return succeeded(env, status) ? to_java(env, text.data, text.size) : nullptr;
}

EF_NATIVE(jfloatArray, feed, jclass, jlong handle, jintArray given) {
  const std::vector<int32_t> tokens = tokens_from_java(env, given);
  const float* scores = nullptr;
  size_t count = 0;
  const ef_status status =
      ef_generator_feed(generator_at(handle), tokens.data(), tokens.size(), &scores, &count);
  return succeeded(env, status) ? array_to_java(env, scores, count) : nullptr;
}

EF_NATIVE(void, begin, jclass, jlong handle, jobjectArray given_roles, jobjectArray given_texts,
          jlong seed, jint max_tokens, jint top_k, jfloat temperature, jfloat top_p, jfloat min_p,
          jfloat repetition_penalty, jobjectArray given_stop) {
  const Texts contents(env, given_texts);
  const Texts stop(env, given_stop);
  ef_reply_options options = {};
  options.seed = static_cast<uint64_t>(seed);
  options.max_tokens = max_tokens;
  options.top_k = top_k;
  options.temperature = temperature;
  options.top_p = top_p;
  options.min_p = min_p;
  options.repetition_penalty = repetition_penalty;
  options.stop = stop.texts.data();
  options.stop_count = stop.texts.size();

  ef_generator* generator = generator_at(handle);
  if (!given_roles) {
    const ef_text text = contents.texts[0];
    succeeded(env, ef_generator_generate(generator, text.data, text.size, &options));
    return;
  }
  const Texts roles(env, given_roles);
  std::vector<ef_message> messages(roles.texts.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    messages[i] = {roles.texts[i].data, contents.texts[i]};
  }
  succeeded(env, ef_generator_chat(generator, messages.data(), messages.size(), &options));
}

EF_NATIVE(jbyteArray, next, jclass, jlong handle, jintArray facts) {
  ef_piece piece = {};
  if (!succeeded(env, ef_generator_next(generator_at(handle), &piece))) return nullptr;
  const jint values[] = {static_cast<jint>(piece.ending), piece.prompt_tokens, piece.reused_tokens,
                         piece.written_tokens};
  env->SetIntArrayRegion(facts, 0, std::size(values), values);
  return env->ExceptionCheck() ? nullptr : to_java(env, piece.text.data, piece.text.size);
}

EF_NATIVE(void, cancelGenerator, jclass, jlong handle) {
  ef_generator_cancel(generator_at(handle));
}

EF_NATIVE(void, resetGenerator, jclass, jlong handle) { ef_generator_reset(generator_at(handle)); }

EF_NATIVE(jbyteArray, saveConversation, jclass, jlong handle) {
  return saved_state(env, ef_generator_save_state, generator_at(handle));
}

EF_NATIVE(void, restoreConversation, jclass, jlong handle, jbyteArray saved) {
  restore_state(env, ef_generator_restore_state, generator_at(handle), saved);
}
