#include <edgeflow.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
int main(int argc, char** argv) {
  if (argc != 3) errx(2, "usage: embed MODEL SENTENCE");
  ef_model* model;
  ef_pipeline* pipeline;
  ef_result out;
  if (ef_model_open(argv[1], 0, &model) || ef_pipeline_create(model, 0, NULL, 0, &pipeline) ||
      ef_pipeline_run_text(pipeline, argv[2], strlen(argv[2]), &out))
    errx(2, "%s", ef_last_error());
  for (size_t i = 0; i < out.value_count; ++i) printf("%.9g\n", out.values[i]);
}
