/* reply MODEL MESSAGE: prints a language model's reply to one message, as it is written. */
#include <edgeflow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(ef_status status) {
  if (status == EF_OK) return;
  fprintf(stderr, "%s\n", ef_last_error());
  exit(2);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: reply MODEL MESSAGE\n", stderr);
    return 2;
  }
  ef_model* model;
  ef_generator* generator;
  check(ef_model_open(argv[1], 0, &model));
  check(ef_generator_create(model, /*threads=*/0, /*context=*/0, &generator));

  ef_reply_options options;
  ef_generator_defaults(generator, &options);
  options.max_tokens = 256;
  const ef_message message = {"user", {argv[2], strlen(argv[2])}};
  check(ef_generator_chat(generator, &message, 1, &options));

  ef_piece piece;
  do {
    check(ef_generator_next(generator, &piece));
    fwrite(piece.text.data, 1, piece.text.size, stdout);
    fflush(stdout);
  } while (piece.ending == EF_NOT_ENDED);
  putchar('\n');

  ef_generator_free(generator);
  ef_model_free(model);
  return 0;
}
