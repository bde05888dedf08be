/* converse FOLDER THREADS PIECE: the conversation of tests/support/conversations.py. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(_WIN32)
#include <direct.h>
#else
#include <unistd.h>
#endif

#include "edgeflow.h"

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(2);
}

static void check(ef_status status) { require(status == EF_OK, ef_last_error()); }

static char* read_file(const char* name, size_t* size) {
  FILE* file = fopen(name, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, name);
  *size = (size_t)ftell(file);
  char* bytes = malloc(*size);
  require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, *size, file) == *size, name);
  fclose(file);
  return bytes;
}

static void write_file(const char* name, const void* bytes, size_t size) {
  FILE* file = fopen(name, "wb");
  require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, name);
}

static void feed_in_pieces(ef_generator* generator, ef_text prompt, size_t piece) {
  const int32_t* encoded;
  size_t count;
  check(ef_generator_encode(generator, prompt.data, prompt.size, &encoded, &count));
  int32_t* tokens = malloc(count * sizeof(int32_t));
  require(tokens != NULL, "out of memory");
  memcpy(tokens, encoded, count * sizeof(int32_t));
  const float* scores = NULL;
  size_t score_count = 0;
  for (size_t first = 0; first < count; first += piece) {
    const size_t length = count - first < piece ? count - first : piece;
    check(ef_generator_feed(generator, tokens + first, length, &scores, &score_count));
  }
  write_file("scores", scores, score_count * sizeof(float));
  free(tokens);
}

static void sample_reply(ef_generator* generator, ef_text prompt) {
  const ef_reply_options options = {.max_tokens = 40,
                                    .temperature = 1.5f,
                                    .top_k = 100,
                                    .top_p = 0.95f,
                                    .min_p = 0.01f,
                                    .repetition_penalty = 1.1f,
                                    .seed = 7};
  const ef_message message = {"user", prompt};
  check(ef_generator_chat(generator, &message, 1, &options));
  FILE* file = fopen("reply", "wb");
  require(file != NULL, "reply");
  ef_piece piece;
  do {
    check(ef_generator_next(generator, &piece));
    fwrite(piece.text.data, 1, piece.text.size, file);
  } while (piece.ending == EF_NOT_ENDED);
  fclose(file);
}

static void exchange_states(ef_generator* generator) {
  size_t size;
  check(ef_generator_save_state(generator, NULL, 0, &size));
  char* state = malloc(size);
  check(ef_generator_save_state(generator, state, size, &size));
  write_file("saved.state", state, size);
  free(state);

  ef_generator_reset(generator);
  state = read_file("given.state", &size);
  check(ef_generator_restore_state(generator, state, size));
  free(state);
  const int32_t next_token = 33;
  const float* scores;
  check(ef_generator_feed(generator, &next_token, 1, &scores, &size));
  write_file("resumed", scores, size * sizeof(float));
}

int main(int argc, char** argv) {
  require(argc == 4 && chdir(argv[1]) == 0, "usage: converse FOLDER THREADS PIECE");
  ef_model* model;
  ef_generator* generator;
  check(ef_model_open("model.eflow", 0, &model));
  check(ef_generator_create(model, atoi(argv[2]), 0, &generator));
  size_t size;
  char* text = read_file("prompt.txt", &size);
  const ef_text prompt = {text, size};

  feed_in_pieces(generator, prompt, (size_t)atoi(argv[3]));
  ef_generator_reset(generator);
  sample_reply(generator, prompt);
  exchange_states(generator);
  puts(ef_instruction_set());

  free(text);
  ef_generator_free(generator);
  ef_model_free(model);
  return 0;
}
