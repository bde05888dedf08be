#include <edgeflow.h>
#include <err.h>
#include <stdio.h>
int main(int argc, char** argv) {
  static uint8_t rgb[640 * 480 * 3];
  if (argc != 2 || !fread(rgb, sizeof(rgb), 1, stdin)) errx(2, "usage: label MODEL < 640x480.rgb");
  ef_model* model;
  ef_pipeline* pipeline;
  ef_result out;
  if (ef_model_open(argv[1], 0, &model) || ef_pipeline_create(model, 0, NULL, 0, &pipeline) ||
      ef_pipeline_run_image(pipeline, &(ef_image){rgb, 640, 480, 3, 0}, &out))
    errx(2, "%s", ef_last_error());
  if (out.prediction_count) printf("%s %.9g\n", out.predictions->label, out.predictions->score);
}
