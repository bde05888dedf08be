/* The C interface of the edgeflow runtime. Every binding goes through it.
 *
 * A model is immutable, and any number of threads may share it. An interpreter holds the memory
 * and state of one user of a model, and one thread at a time may call it.
 *
 * Later versions only add functions and enum values; no struct or function here will change. */
#ifndef EDGEFLOW_H_
#define EDGEFLOW_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef EF_API
#ifdef _WIN32
#define EF_API /* the DLL is linked with a list of these functions */
#else
#define EF_API __attribute__((visibility("default")))
#endif
#endif

#define EF_VERSION_MAJOR 0
#define EF_VERSION_MINOR 3
#define EF_VERSION_PATCH 0
#define EF_MAX_RANK 8

typedef enum ef_status {
  EF_OK = 0,
  EF_BAD_MODEL = 1,     /* missing, cut, damaged, foreign, or newer than this runtime */
  EF_BAD_INPUT = 2,     /* an argument, or a type, shape or index that the model cannot take */
  EF_OUT_OF_MEMORY = 3, /* or over one of the runtime's limits */
  EF_CANCELLED = 4
} ef_status;

typedef enum ef_type {
  EF_FLOAT32 = 0,
  EF_FLOAT16 = 1,
  EF_FLOAT64 = 2,
  EF_INT8 = 3,
  EF_INT16 = 4,
  EF_INT32 = 5,
  EF_INT64 = 6,
  EF_UINT8 = 7,
  EF_UINT16 = 8,
  EF_UINT32 = 9,
  EF_UINT64 = 10,
  EF_BOOL = 11 /* one byte, 0 or 1 */
} ef_type;

/* Row-major elements, aligned to their own size. */
typedef struct ef_tensor {
  ef_type type;
  int32_t rank;
  int64_t shape[EF_MAX_RANK];
  const void* data;
} ef_tensor;

/* The library's version, such as "0.1.0". */
EF_API const char* ef_version(void);
/* Why this thread's last failing call failed. Valid until its next failing call. */
EF_API const char* ef_last_error(void);
/* The kernels that a new interpreter gets, such as "avx2". The variable EDGEFLOW_ISA caps the
 * choice. If it names no instruction set this gives "", and no interpreter can be created. */
EF_API const char* ef_instruction_set(void);
/* The cores that the process may use, given its affinity and its control group's quota. */
EF_API int32_t ef_usable_cores(void);
/* Bytes in one element; 0 for a number that is no type. */
EF_API size_t ef_type_size(ef_type type);

/* Models */

typedef struct ef_model ef_model;

/* Flags for loading. */
enum { EF_SKIP_WEIGHTS_CHECKSUM = 1 };

/* Maps a file and checks it. Replace such a file by renaming, never by writing into it. On Windows,
 * the path is UTF-8. */
EF_API ef_status ef_model_open(const char* path, uint32_t flags, ef_model** model);
/* Checks a file's bytes, which must outlive the model and be aligned to 8 (64 is faster). With
 * `memory` the model lives in those `memory_size` bytes; with NULL, on the heap. */
EF_API ef_status ef_model_from_bytes(const void* bytes, size_t size, uint32_t flags, void* memory,
                                     size_t memory_size, ef_model** model);
/* Free a model's interpreters first. NULL is allowed. */
EF_API void ef_model_free(ef_model* model);
/* The memory that the model takes, apart from the file. It is fixed once the model is loaded, so
 * what follows that many bytes of its `memory` is free for an interpreter. */
EF_API size_t ef_model_memory(const ef_model* model);

/* An input, output or state. Its strings are UTF-8, and live as long as the model. */
typedef struct ef_port {
  const char* name;
  ef_type type;
  int32_t rank;
  int64_t shape[EF_MAX_RANK];          /* -1 where a size is free */
  const char* size_names[EF_MAX_RANK]; /* "" where it has no name */
  float scale;                         /* if not 0, q stands for (q - zero_point) * scale */
  int32_t zero_point;
} ef_port;

/* An entry point. Signature 0 is the default. */
typedef struct ef_signature {
  const char* name;
  size_t input_count;
  size_t output_count;
  size_t state_count;
  const uint32_t* states;   /* which of the model's states it reads and writes */
  int32_t independent_rows; /* row i of each output depends on row i of the inputs alone */
} ef_signature;

EF_API size_t ef_model_signature_count(const ef_model* model);
EF_API ef_status ef_model_signature(const ef_model* model, size_t index, ef_signature* signature);
EF_API ef_status ef_model_find_signature(const ef_model* model, const char* name, size_t* index);
EF_API ef_status ef_model_input(const ef_model* model, size_t signature, size_t index,
                                ef_port* port);
EF_API ef_status ef_model_output(const ef_model* model, size_t signature, size_t index,
                                 ef_port* port);
EF_API size_t ef_model_state_count(const ef_model* model);
EF_API ef_status ef_model_state(const ef_model* model, size_t index, ef_port* port);
EF_API size_t ef_model_metadata_count(const ef_model* model);
EF_API ef_status ef_model_metadata(const ef_model* model, size_t index, const char** key,
                                   const char** value);
/* The names of the model's classes, in order; the count is 0 where it has none. A label is UTF-8,
 * and lives as long as the model. Past the last one, it is NULL. A file of version 0.1 has labels
 * only where the model is on the heap. */
EF_API size_t ef_model_label_count(const ef_model* model);
EF_API const char* ef_model_label(const ef_model* model, size_t index);

/* Interpreters */

typedef struct ef_interpreter ef_interpreter;

/* `threads` counts the caller; 0 means every core that the process may use, except for an Arm
 * processor's little ones. Results do not depend on it. With `memory` the interpreter lives in
 * those `memory_size` bytes; with NULL, on the heap. */
EF_API ef_status ef_interpreter_create(const ef_model* model, int32_t threads, void* memory,
                                       size_t memory_size, ef_interpreter** interpreter);
EF_API void ef_interpreter_free(ef_interpreter* interpreter);
/* Before an interpreter's first run, gives it the kernels of exactly this instruction set, such as
 * "portable". It fails if the processor lacks that set. Results do not depend on it. */
EF_API ef_status ef_interpreter_set_instruction_set(ef_interpreter* interpreter, const char* name);
EF_API const char* ef_interpreter_instruction_set(const ef_interpreter* interpreter);
/* The most memory that the interpreter has needed so far: after a run, the `memory_size` to give.
 */
EF_API size_t ef_interpreter_memory(const ef_interpreter* interpreter);
/* From now on, a call that would take ef_interpreter_memory past `bytes` gives EF_OUT_OF_MEMORY. A
 * limit can only be lowered. */
EF_API void ef_interpreter_limit_memory(ef_interpreter* interpreter, size_t bytes);

/* Runs a signature. Inputs are read in place, and free sizes may differ from run to run. `outputs`
 * is filled in; its data stays valid until the interpreter next runs or its state is set, and while
 * the inputs do. Do not pass that data straight back as an input: copy it. A run that fails leaves
 * the state as it was. */
EF_API ef_status ef_interpreter_run(ef_interpreter* interpreter, size_t signature,
                                    const ef_tensor* inputs, size_t input_count, ef_tensor* outputs,
                                    size_t output_count);
/* Makes the run in progress end with EF_CANCELLED after its present op. Safe from any thread. */
EF_API void ef_interpreter_cancel(ef_interpreter* interpreter);
/* During long runs, calls `poll` now and then on the caller's thread. It may cancel the run. */
EF_API void ef_interpreter_set_poll(ef_interpreter* interpreter, void (*poll)(void* context),
                                    void* context);

/* Gives every state its initial value. */
EF_API void ef_interpreter_reset_state(ef_interpreter* interpreter);
/* The data is valid as an output's is. */
EF_API ef_status ef_interpreter_get_state(const ef_interpreter* interpreter, size_t index,
                                          ef_tensor* value);
/* Copies `value`. */
EF_API ef_status ef_interpreter_set_state(ef_interpreter* interpreter, size_t index,
                                          const ef_tensor* value);
/* From now on the state is the caller's writable `value->data`, read and updated in place. */
EF_API ef_status ef_interpreter_bind_state(ef_interpreter* interpreter, size_t index,
                                           const ef_tensor* value);

/* A language model's keys and values are states that grow in place: its cache. This sets the most
 * positions that the cache may hold. A run that needs more gives EF_BAD_INPUT, and the others
 * allocate nothing for it once it is in use. 0, the default, sets no limit. */
EF_API ef_status ef_interpreter_set_cache_capacity(ef_interpreter* interpreter, size_t positions);
/* The positions that the cache holds; 0 where the model has none. */
EF_API size_t ef_interpreter_cache_length(const ef_interpreter* interpreter);
/* Forgets all but the first `length` positions, which it must hold. Other states stay. */
EF_API ef_status ef_interpreter_truncate_cache(ef_interpreter* interpreter, size_t length);

/* Writes the states that differ from their initial values, such as weights trained on the device,
 * and sets `size`. With NULL for `bytes` it only sets `size`. The bytes carry a version and a
 * checksum, and are the same on every platform. */
EF_API ef_status ef_interpreter_save_state(const ef_interpreter* interpreter, void* bytes,
                                           size_t capacity, size_t* size);
/* Makes every state what it was when `bytes` were saved. Bytes that are damaged, or were saved
 * from a model with other weights, give EF_BAD_INPUT and change nothing. */
EF_API ef_status ef_interpreter_restore_state(ef_interpreter* interpreter, const void* bytes,
                                              size_t size);

/* Runs each sample that the converter stored, from the initial state, and compares a digest of the
 * outputs. Leaves the state as it was. `total` is 0 where the model holds none. */
EF_API ef_status ef_interpreter_self_test(ef_interpreter* interpreter, size_t* passed,
                                          size_t* total);

/* One node of a signature's graph, just after it ran. */
typedef struct ef_node ef_node;
typedef struct ef_node_report {
  size_t index;
  const char* op;
  const char* layer; /* the source model's name for it */
  double seconds;
  double operations; /* arithmetic; a multiply-add counts as two */
  size_t output_count;
  const ef_node* node;
} ef_node_report;

/* Calls `observe` after every node of later runs; NULL stops it. Results do not change. */
EF_API void ef_interpreter_observe(ef_interpreter* interpreter,
                                   void (*observe)(void* context, const ef_node_report* report),
                                   void* context);
/* A result of a node, valid during the call of `observe`. */
EF_API ef_status ef_node_output(const ef_node* node, size_t index, ef_tensor* value);

/* Generators: text from a language model. A build without EDGEFLOW_TEXT lacks these functions.
 *
 * A generator holds one conversation: the tokens that the model has read, and their cache. One
 * thread at a time may call it. Text is UTF-8. What a function gives by pointer is the generator's,
 * and is valid until the next call. A call that fails leaves the conversation as it was before it.
 */

typedef struct ef_generator ef_generator;

typedef struct ef_text {
  const char* data;
  size_t size; /* in bytes; what a generator gives also ends in a zero, which is not counted */
} ef_text;

typedef struct ef_message {
  const char* role; /* "system", "user" or "assistant" */
  ef_text content;
} ef_message;

/* How a reply is written. Start from ef_generator_defaults. */
typedef struct ef_reply_options {
  uint64_t seed;
  int32_t max_tokens;       /* -1: until the model stops or the context is full */
  int32_t top_k;            /* 0: no limit */
  float temperature;        /* 0: always the best token */
  float top_p;              /* 1: no limit */
  float min_p;              /* 0: no limit */
  float repetition_penalty; /* 1: none */
  const ef_text* stop;      /* the reply ends before any of these strings; they are copied */
  size_t stop_count;
} ef_reply_options;

typedef enum ef_ending {
  EF_NOT_ENDED = 0,
  EF_STOP_TOKEN = 1,
  EF_STOP_STRING = 2,
  EF_MAX_TOKENS = 3,
  EF_CONTEXT_FULL = 4
} ef_ending;

/* The next piece of a reply, and the reply's counts so far. */
typedef struct ef_piece {
  ef_text text; /* whole characters; it may be empty */
  ef_ending ending;
  int32_t prompt_tokens;
  int32_t reused_tokens; /* those of the prompt that were in the cache already */
  int32_t written_tokens;
} ef_piece;

/* 1 if the model has text tables, so that a generator can be made of it; else 0. */
EF_API int32_t ef_model_generates_text(const ef_model* model);
/* `threads` is as for an interpreter. `context` is the most tokens in a conversation; 0 means 4096,
 * or the model's longest if that is less. Free a model's generators before the model. */
EF_API ef_status ef_generator_create(const ef_model* model, int32_t threads, int32_t context,
                                     ef_generator** generator);
EF_API void ef_generator_free(ef_generator* generator);
EF_API int32_t ef_generator_context(const ef_generator* generator);
/* The options that the model's makers chose, with seed 0. */
EF_API void ef_generator_defaults(const ef_generator* generator, ef_reply_options* options);
/* As for an interpreter. */
EF_API size_t ef_generator_memory(const ef_generator* generator);
EF_API void ef_generator_limit_memory(ef_generator* generator, size_t bytes);

/* The tokens that ef_generator_generate reads for `text`: with the model's opening token if it has
 * one, and with special tokens recognised. */
EF_API ef_status ef_generator_encode(ef_generator* generator, const char* text, size_t size,
                                     const int32_t** tokens, size_t* count);
/* Special tokens give their own text. Bytes that are no character give U+FFFD. */
EF_API ef_status ef_generator_decode(ef_generator* generator, const int32_t* tokens, size_t count,
                                     ef_text* text);
/* Appends tokens to the conversation, and gives the scores of the one that follows. */
EF_API ef_status ef_generator_feed(ef_generator* generator, const int32_t* tokens, size_t count,
                                   const float** scores, size_t* score_count);

/* Each begins a reply, to a whole conversation or to a whole text, and ends any earlier reply. They
 * only check and tokenize, so they are quick. As much of the cache is reused as fits the prompt.
 * Special tokens in a message stay text. NULL for `options` means the defaults. */
EF_API ef_status ef_generator_chat(ef_generator* generator, const ef_message* messages,
                                   size_t count, const ef_reply_options* options);
EF_API ef_status ef_generator_generate(ef_generator* generator, const char* text, size_t size,
                                       const ef_reply_options* options);
/* Writes one more token; the first call also reads the prompt. Call it until `ending` is set, and
 * use the last piece's text too. To stop early, just stop calling. */
EF_API ef_status ef_generator_next(ef_generator* generator, ef_piece* piece);
/* Ends the reply or the ef_generator_feed in progress: its present or next call gives EF_CANCELLED.
 * Safe from any thread. */
EF_API void ef_generator_cancel(ef_generator* generator);
/* As ef_interpreter_set_poll. */
EF_API void ef_generator_set_poll(ef_generator* generator, void (*poll)(void* context),
                                  void* context);

/* Forgets the conversation. */
EF_API void ef_generator_reset(ef_generator* generator);
/* As for an interpreter: the conversation's tokens and cache, which any device can restore. */
EF_API ef_status ef_generator_save_state(const ef_generator* generator, void* bytes,
                                         size_t capacity, size_t* size);
EF_API ef_status ef_generator_restore_state(ef_generator* generator, const void* bytes,
                                            size_t size);

/* Pipelines: a model's whole task, from pixels, text or sound to the answer. A build without
 * EDGEFLOW_TEXT refuses those that take or give text.
 *
 * One thread at a time may call a pipeline. No answer depends on an earlier call. */

typedef struct ef_pipeline ef_pipeline;

/* What a model's pipeline takes, and what it gives. */
typedef enum ef_medium { EF_NO_MEDIUM = 0, EF_IMAGE = 1, EF_TEXT = 2, EF_AUDIO = 3 } ef_medium;
typedef enum ef_answer {
  EF_NO_ANSWER = 0,
  EF_CLASSES = 1, /* a prediction for every class; `values` has the scores in the classes' order */
  EF_DETECTIONS = 2, /* a prediction, with its box, for each thing that was found */
  EF_VALUES = 3,     /* `values`, such as an embedding */
  EF_TRANSCRIPT = 4  /* `text` */
} ef_answer;

/* Rows from the top, of any size. */
typedef struct ef_image {
  const uint8_t* pixels;
  int32_t width;
  int32_t height;
  int32_t channels;  /* 1: grey; 3: RGB; 4: RGBA, whose alpha is ignored */
  size_t row_stride; /* bytes from one row's start to the next; 0 means width * channels */
} ef_image;

typedef struct ef_audio {
  const float* samples; /* from -1 to 1, with the channels of each frame side by side */
  size_t frames;
  int32_t channels; /* they are averaged */
  int32_t sample_rate;
  const char* language; /* of speech, such as "en"; NULL leaves it to the model */
} ef_audio;

typedef struct ef_prediction {
  const char* label; /* where the class has no name, its number as text */
  int32_t index;     /* the class's number */
  float score;
  float left, top, right, bottom; /* a detection's box, in the image's pixels */
} ef_prediction;

/* What the answer does not use is empty. The pointers are valid until the pipeline's next run. */
typedef struct ef_result {
  const ef_prediction* predictions; /* best first */
  size_t prediction_count;
  const float* values;
  size_t value_count;
  int32_t rank; /* and shape, of `values` */
  int64_t shape[EF_MAX_RANK];
  ef_text text;
  size_t read_tokens;    /* of a text, with the model's special tokens */
  size_t dropped_tokens; /* if not 0, the text was too long, and this many were cut from it */
  /* If not 0, a transcript may lack words: the model reached its length limit in this many of the
   * windows that the sound was cut into. */
  size_t unfinished_windows;
} ef_result;

/* EF_NO_MEDIUM and EF_NO_ANSWER where the model has no pipeline. */
EF_API ef_medium ef_model_medium(const ef_model* model);
EF_API ef_answer ef_model_answer(const ef_model* model);
/* The arguments are as for an interpreter. Free a model's pipelines before the model. */
EF_API ef_status ef_pipeline_create(const ef_model* model, int32_t threads, void* memory,
                                    size_t memory_size, ef_pipeline** pipeline);
EF_API void ef_pipeline_free(ef_pipeline* pipeline);

/* Each gives EF_BAD_INPUT if the model takes another medium. Text is UTF-8. */
EF_API ef_status ef_pipeline_run_image(ef_pipeline* pipeline, const ef_image* image,
                                       ef_result* result);
EF_API ef_status ef_pipeline_run_text(ef_pipeline* pipeline, const char* text, size_t size,
                                      ef_result* result);
EF_API ef_status ef_pipeline_run_audio(ef_pipeline* pipeline, const ef_audio* audio,
                                       ef_result* result);

/* As for an interpreter. */
EF_API size_t ef_pipeline_memory(const ef_pipeline* pipeline);
EF_API void ef_pipeline_limit_memory(ef_pipeline* pipeline, size_t bytes);
EF_API void ef_pipeline_cancel(ef_pipeline* pipeline);
EF_API void ef_pipeline_set_poll(ef_pipeline* pipeline, void (*poll)(void* context), void* context);

#ifdef __cplusplus
}
#endif

#endif /* EDGEFLOW_H_ */
