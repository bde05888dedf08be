// Java's view of edgeflow.h: the methods of edgeflow/Native.java for models and interpreters.
#include <jni.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "crossing.h"
#include "edgeflow.h"

using namespace edgeflow::jni;

namespace {

// Found when the library is loaded: only then does Android look in the app's class loader.
struct {
  jclass native;
  jclass spec;
  jclass signature;
  jmethodID fail;
  jmethodID zeros;
  jmethodID new_spec;
  jmethodID new_signature;
  jmethodID ordinal;
  jfieldID tensor_type;
  jfieldID tensor_shape;
  jfieldID tensor_data;
} java;

jlongArray shape_to_java(JNIEnv* env, const int64_t* shape, int rank) {
  jlong sizes[EF_MAX_RANK];
  std::copy_n(shape, rank, sizes);
  return array_to_java(env, sizes, rank);
}

jobjectArray describe_ports(JNIEnv* env, const ef_model* model, jint signature, size_t count,
                            decltype(ef_model_input) describe) {
  jobjectArray specs = env->NewObjectArray(static_cast<jsize>(count), java.spec, nullptr);
  for (size_t i = 0; specs && i < count; ++i) {
    ef_port port = {};
    describe(model, signature, i, &port);
    const Local name(env, to_java(env, port.name));
    const Local shape(env, name.value ? shape_to_java(env, port.shape, port.rank) : nullptr);
    if (!shape.value) return nullptr;
    const Local spec(
        env, env->NewObject(java.spec, java.new_spec, name.value, static_cast<jint>(port.type),
                            shape.value, port.scale, static_cast<jint>(port.zero_point)));
    if (env->ExceptionCheck()) return nullptr;
    env->SetObjectArrayElement(specs, static_cast<jsize>(i), spec.value);
  }
  return specs;
}

// A rank over the limit is passed on, for the runtime to refuse.
bool read_tensor(JNIEnv* env, jobject from, ef_tensor& tensor) {
  const Local type(env, env->GetObjectField(from, java.tensor_type));
  const Local<jlongArray> shape(env, env->GetObjectField(from, java.tensor_shape));
  const Local data(env, env->GetObjectField(from, java.tensor_data));
  tensor.type = static_cast<ef_type>(env->CallIntMethod(type.value, java.ordinal));
  if (env->ExceptionCheck()) return false;
  tensor.rank = env->GetArrayLength(shape.value);
  jlong sizes[EF_MAX_RANK] = {};
  env->GetLongArrayRegion(shape.value, 0, std::min(tensor.rank, EF_MAX_RANK), sizes);
  std::copy_n(sizes, EF_MAX_RANK, tensor.shape);
  tensor.data = env->GetDirectBufferAddress(data.value);
  return true;
}

jobject copy_to_java(JNIEnv* env, const ef_tensor& from) {
  const Local shape(env, shape_to_java(env, from.shape, from.rank));
  if (!shape.value) return nullptr;
  jobject tensor = env->CallStaticObjectMethod(java.native, java.zeros,
                                               static_cast<jint>(from.type), shape.value);
  if (env->ExceptionCheck()) return nullptr;
  const Local data(env, env->GetObjectField(tensor, java.tensor_data));
  const jlong size = env->GetDirectBufferCapacity(data.value);
  if (size > 0) std::memcpy(env->GetDirectBufferAddress(data.value), from.data, size);
  return tensor;
}

}  // namespace

void edgeflow::jni::raise(JNIEnv* env, ef_status status, const char* message) {
  if (jbyteArray text = to_java(env, message)) {
    env->CallStaticVoidMethod(java.native, java.fail, static_cast<jint>(status), text);
  }
}

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  const auto find = [&](const char* name) {
    jclass found = env->ExceptionCheck() ? nullptr : env->FindClass(name);
    return static_cast<jclass>(found ? env->NewGlobalRef(found) : nullptr);
  };
  const auto member = [&](auto get, jclass owner, const char* name, const char* type) {
    return env->ExceptionCheck() ? nullptr : (env->*get)(owner, name, type);
  };
  jclass tensor = find("edgeflow/Tensor");
  java.native = find("edgeflow/Native");
  java.spec = find("edgeflow/Spec");
  java.signature = find("edgeflow/Signature");
  java.fail = member(&JNIEnv::GetStaticMethodID, java.native, "fail", "(I[B)V");
  java.zeros = member(&JNIEnv::GetStaticMethodID, java.native, "zeros", "(I[J)Ledgeflow/Tensor;");
  java.new_spec = member(&JNIEnv::GetMethodID, java.spec, "<init>", "([BI[JFI)V");
  java.new_signature = member(&JNIEnv::GetMethodID, java.signature, "<init>",
                              "(I[B[Ledgeflow/Spec;[Ledgeflow/Spec;)V");
  java.ordinal = member(&JNIEnv::GetMethodID, find("edgeflow/DataType"), "ordinal", "()I");
  java.tensor_type = member(&JNIEnv::GetFieldID, tensor, "type", "Ledgeflow/DataType;");
  java.tensor_shape = member(&JNIEnv::GetFieldID, tensor, "shape", "[J");
  java.tensor_data = member(&JNIEnv::GetFieldID, tensor, "data", "Ljava/nio/ByteBuffer;");
  return env->ExceptionCheck() ? JNI_ERR : JNI_VERSION_1_6;
}

EF_NATIVE(jbyteArray, instructionSet, jclass) { return to_java(env, ef_instruction_set()); }

EF_NATIVE(jlong, address, jclass, jobject buffer) {
  return reinterpret_cast<jlong>(env->GetDirectBufferAddress(buffer));
}

EF_NATIVE(jlong, open, jclass, jbyteArray path) {
  ef_model* model = nullptr;
  succeeded(env, ef_model_open(from_java(env, path).data(), 0, &model));
  return reinterpret_cast<jlong>(model);
}

EF_NATIVE(jlong, load, jclass, jobject buffer, jint size) {
  ef_model* model = nullptr;
  const void* bytes = env->GetDirectBufferAddress(buffer);
  succeeded(env, ef_model_from_bytes(bytes, size, 0, nullptr, 0, &model));
  return reinterpret_cast<jlong>(model);
}

EF_NATIVE(void, freeModel, jclass, jlong model) { ef_model_free(model_at(model)); }

EF_NATIVE(jint, signatureCount, jclass, jlong model) {
  return static_cast<jint>(ef_model_signature_count(model_at(model)));
}

EF_NATIVE(jobject, signature, jclass, jlong handle, jint index) {
  const ef_model* model = model_at(handle);
  ef_signature facts = {};
  if (!succeeded(env, ef_model_signature(model, index, &facts))) return nullptr;
  jobject inputs = describe_ports(env, model, index, facts.input_count, ef_model_input);
  if (!inputs) return nullptr;
  jobject outputs = describe_ports(env, model, index, facts.output_count, ef_model_output);
  jobject name = outputs ? to_java(env, facts.name) : nullptr;
  if (!name) return nullptr;
  return env->NewObject(java.signature, java.new_signature, index, name, inputs, outputs);
}

EF_NATIVE(jint, metadataCount, jclass, jlong model) {
  return static_cast<jint>(ef_model_metadata_count(model_at(model)));
}

EF_NATIVE(jbyteArray, metadata, jclass, jlong model, jint index, jboolean wants_key) {
  const char* key = nullptr;
  const char* value = nullptr;
  if (!succeeded(env, ef_model_metadata(model_at(model), index, &key, &value))) return nullptr;
  return to_java(env, wants_key ? key : value);
}

EF_NATIVE(jint, labelCount, jclass, jlong model) {
  return static_cast<jint>(ef_model_label_count(model_at(model)));
}

EF_NATIVE(jbyteArray, label, jclass, jlong model, jint index) {
  return to_java(env, ef_model_label(model_at(model), index));
}

EF_NATIVE(jlong, create, jclass, jlong model, jint threads) {
  ef_interpreter* interpreter = nullptr;
  succeeded(env, ef_interpreter_create(model_at(model), threads, nullptr, 0, &interpreter));
  return reinterpret_cast<jlong>(interpreter);
}

EF_NATIVE(void, freeInterpreter, jclass, jlong handle) {
  ef_interpreter_free(interpreter_at(handle));
}

EF_NATIVE(void, run, jclass, jlong handle, jint signature, jobjectArray given, jobjectArray taken) {
  std::vector<ef_tensor> inputs(env->GetArrayLength(given));
  std::vector<ef_tensor> outputs(env->GetArrayLength(taken));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Local tensor(env, env->GetObjectArrayElement(given, static_cast<jsize>(i)));
    if (!read_tensor(env, tensor.value, inputs[i])) return;
  }
  if (!succeeded(env, ef_interpreter_run(interpreter_at(handle), signature, inputs.data(),
                                         inputs.size(), outputs.data(), outputs.size()))) {
    return;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Local tensor(env, copy_to_java(env, outputs[i]));
    if (!tensor.value) return;
    env->SetObjectArrayElement(taken, static_cast<jsize>(i), tensor.value);
  }
}

EF_NATIVE(void, cancel, jclass, jlong handle) { ef_interpreter_cancel(interpreter_at(handle)); }

EF_NATIVE(jboolean, selfTest, jclass, jlong handle) {
  size_t passed = 0;
  size_t total = 0;
  if (succeeded(env, ef_interpreter_self_test(interpreter_at(handle), &passed, &total)) && !total) {
    raise(env, EF_BAD_MODEL, "the model holds no self-test; convert it with one");
  }
  return passed == total;
}

EF_NATIVE(void, resetState, jclass, jlong handle) {
  ef_interpreter_reset_state(interpreter_at(handle));
}

EF_NATIVE(jbyteArray, saveState, jclass, jlong handle) {
  return saved_state(env, ef_interpreter_save_state, interpreter_at(handle));
}

EF_NATIVE(void, restoreState, jclass, jlong handle, jbyteArray saved) {
  restore_state(env, ef_interpreter_restore_state, interpreter_at(handle), saved);
}
