// Asks a question about a picture, and prints the answer as it comes.

#include <stdio.h>
#include <vlm/vlm.h>

static bool print(const char* text, size_t size, void* stream) {
  return fwrite(text, 1, size, stream) == size && fflush(stream) == 0;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("usage: ask MODEL PICTURE QUESTION\n", stderr);
    return 2;
  }
  vlm_engine_options options;
  vlm_engine_options_init(&options, sizeof options);
  options.model = argv[1];

  const vlm_part parts[] = {vlm_image_file_part(argv[2]), vlm_text_part(argv[3])};
  const vlm_message message = vlm_make_message("user", parts, 2);
  vlm_request request;
  vlm_request_init(&request, sizeof request);
  request.messages = &message;
  request.message_count = 1;
  request.on_text = print;
  request.user = stdout;

  vlm_engine* engine = NULL;
  vlm_result* result = NULL;
  vlm_status status = vlm_engine_create(&options, &engine);
  if (status == VLM_OK) status = vlm_generate(engine, &request, &result);
  if (status == VLM_OK) putchar('\n');
  if (status != VLM_OK) fprintf(stderr, "ask: %s\n", vlm_last_error());
  vlm_result_free(result);
  vlm_engine_free(engine);
  return status == VLM_OK ? 0 : 1;
}
