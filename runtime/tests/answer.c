/* answer THREADS: runs the pipelines that ./cases lists, and writes ./answers.
 * tests/support/pipeline_cases.py describes both files. */
#include <edgeflow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRowPadding = 5 };

static char sample[1 << 21] __attribute__((aligned(4)));
static FILE* answers;

static void stop(const char* problem) {
  fprintf(stderr, "answer: %s\n", problem);
  exit(2);
}

static void check(ef_status status) {
  if (status != EF_OK) stop(ef_last_error());
}

static size_t read_sample(const char* name) {
  FILE* file = fopen(name, "rb");
  if (!file) stop("a sample is missing");
  const size_t size = fread(sample, 1, sizeof(sample), file);
  fclose(file);
  return size;
}

static void write_floats(const float* values, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    int32_t bits;
    memcpy(&bits, &values[i], sizeof(bits));
    fprintf(answers, " %d", bits);
  }
}

static void write_result(const ef_result* result) {
  for (size_t i = 0; i < result->prediction_count; ++i) {
    const ef_prediction* each = &result->predictions[i];
    fprintf(answers, "prediction %s", each->label);
    write_floats((float[]){each->score, each->left, each->top, each->right, each->bottom}, 5);
    fputs("\n", answers);
  }
  fputs("values", answers);
  write_floats(result->values, result->value_count);
  fputs("\nshape", answers);
  for (int axis = 0; axis < result->rank; ++axis) fprintf(answers, " %d", (int)result->shape[axis]);
  fprintf(answers, "\ntext %s\ntokens %zu %zu %zu\n", result->text.data, result->read_tokens,
          result->dropped_tokens, result->unfinished_windows);
}

/* With a gap after each row but the last, as in a camera's buffer. */
static void run_image(ef_pipeline* pipeline, size_t size, int width, int channels) {
  const size_t row = (size_t)width * channels;
  const size_t stride = row + kRowPadding;
  const size_t height = size / row;
  uint8_t* pixels = calloc(height * stride - kRowPadding, 1);
  if (!pixels) stop("out of memory");
  for (size_t y = 0; y < height; ++y) memcpy(pixels + y * stride, sample + y * row, row);
  const ef_image image = {pixels, width, (int32_t)height, channels, stride};
  ef_result result;
  check(ef_pipeline_run_image(pipeline, &image, &result));
  write_result(&result);
  free(pixels);
}

static void run(const char* path, int threads, size_t size, int width_or_rate, int channels) {
  ef_model* model;
  ef_pipeline* pipeline;
  ef_result result;
  check(ef_model_open(path, 0, &model));
  check(ef_pipeline_create(model, threads, NULL, 0, &pipeline));
  for (size_t i = 0; ef_model_label(model, i); ++i) {
    fprintf(answers, "label %s\n", ef_model_label(model, i));
  }
  if (ef_model_medium(model) == EF_IMAGE) {
    run_image(pipeline, size, width_or_rate, channels);
  } else if (ef_model_medium(model) == EF_TEXT) {
    check(ef_pipeline_run_text(pipeline, sample, size, &result));
    write_result(&result);
  } else {
    const size_t frames = size / sizeof(float) / channels;
    const ef_audio audio = {(const float*)sample, frames, channels, width_or_rate, NULL};
    check(ef_pipeline_run_audio(pipeline, &audio, &result));
    write_result(&result);
  }
  ef_pipeline_free(pipeline);
  ef_model_free(model);
}

int main(int argc, char** argv) {
  FILE* cases = fopen("cases", "rb");
  answers = fopen("answers", "wb");
  if (argc != 2 || !cases || !answers) stop("usage: answer THREADS");
  char model[64];
  char input[64];
  int width_or_rate;
  int channels;
  while (fscanf(cases, "%63s %*s %63s %d %d", model, input, &width_or_rate, &channels) == 4) {
    run(model, atoi(argv[1]), read_sample(input), width_or_rate, channels);
  }
  fclose(cases);
  return fclose(answers) != 0;
}
