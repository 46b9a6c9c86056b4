/// vlm: vision-language models on the CPU.
///
/// - Strings are UTF-8. What the caller passes in is borrowed until the call returns.
/// - A struct that the caller fills carries its size, so that it can grow. Start from its `_init`
///   function or its constructor. A struct that the library fills grows only at its end.
/// - A function may be called from any thread, and from several at once, unless it says otherwise.
/// - Callbacks must not throw, jump out, or free the engine.

#ifndef VLM_VLM_H
#define VLM_VLM_H

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VLM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Errors

typedef enum vlm_status {
  VLM_OK = 0,
  VLM_ERROR_INVALID_ARGUMENT,  ///< The caller asked for something that makes no sense.
  VLM_ERROR_IO,                ///< A file is missing or cannot be read.
  VLM_ERROR_BAD_MODEL,         ///< A model file is damaged, foreign or contradicts itself.
  VLM_ERROR_BAD_IMAGE,         ///< An image is damaged or of an unknown kind.
  VLM_ERROR_UNSUPPORTED,       ///< Valid input that needs something the library lacks.
  VLM_ERROR_LIMIT_EXCEEDED,    ///< Input is past a stated limit, such as the context.
  VLM_ERROR_NUMERICAL,         ///< The model produced values that are not finite.
  VLM_ERROR_OUT_OF_MEMORY,
  VLM_ERROR_INTERNAL,
} vlm_status;

/// One line on why this thread's last failed call failed. Valid until its next failed call.
VLM_API const char* vlm_last_error(void);

/// The library's version, such as "0.1.0".
VLM_API const char* vlm_version(void);

// Finding models and images

typedef struct vlm_model_files {
  const char* model;   ///< A GGUF file or a checkpoint folder.
  const char* mmproj;  ///< The vision file, or "" where there is no separate one.
} vlm_model_files;

/// Resolves a model's name without loading it. VLM_ERROR_IO means that it is not on this machine:
/// the library never downloads. The vision file is `mmproj`, or if that is null the one that the
/// model's store names; one that merely lies beside the model is chosen only on loading. The caller
/// frees `*files`.
VLM_API vlm_status vlm_model_locate(const char* model, const char* mmproj, vlm_model_files** files);
VLM_API void vlm_model_files_free(vlm_model_files* files);

/// How much of a file's start vlm_is_image() needs.
#define VLM_IMAGE_SIGNATURE_SIZE 512

/// Whether the bytes start as an image does. It may still be damaged, or of a kind that the library
/// knows only well enough to refuse by name, such as a PDF.
VLM_API bool vlm_is_image(const void* bytes, size_t size);

/// Counts the pages of a whole encoded image without decoding them. Most kinds have one.
VLM_API vlm_status vlm_image_page_count(const void* bytes, size_t size, int32_t* count);

// Engines

/// A loaded model, its threads and its caches.
typedef struct vlm_engine vlm_engine;

typedef enum vlm_precision {
  VLM_PRECISION_FAST = 0,  ///< int8 or bf16 products where the accuracy budget allows.
  VLM_PRECISION_EXACT,     ///< f32 throughout.
} vlm_precision;

/// How keys and values are stored.
typedef enum vlm_cache_format {
  VLM_CACHE_DEFAULT = 0,  ///< f16, or f32 with VLM_PRECISION_EXACT.
  VLM_CACHE_F32,
  VLM_CACHE_F16,
  VLM_CACHE_INT8,
  VLM_CACHE_INT8_HADAMARD,
} vlm_cache_format;

typedef enum vlm_log_level { VLM_LOG_INFO = 0, VLM_LOG_WARNING } vlm_log_level;

/// Runs on the thread whose call has something to say, so perhaps on several at once.
typedef void (*vlm_log_callback)(vlm_log_level level, const char* message, void* user);

typedef struct vlm_engine_options {
  size_t struct_size;
  /// A GGUF file, a checkpoint folder, or an Ollama or Hugging Face name that is on this machine.
  const char* model;
  const char* mmproj;     ///< The vision file. Null: the one that belongs to the model.
  int32_t threads;        ///< No more than the process has CPUs. 0: one for each core.
  int32_t context;        ///< The most tokens in a prompt and its answer. 0: the model's own.
  int32_t max_batch;      ///< The most requests that run together; others queue. Starts as 8.
  int32_t vision_blocks;  ///< How many of the vision tower's blocks to run. 0: all.
  vlm_precision precision;
  vlm_cache_format cache_format;
  /// The most memory that is kept for images and prompts seen before. Starts as 1 GiB.
  uint64_t cache_bytes;
  vlm_log_callback on_log;  ///< May be null.
  void* user;               ///< Passed to `on_log`. It must outlive the engine.
  /// What guesses tokens ahead: "auto", "off", "lookup" or the path of a drafter. Null: "auto".
  /// It changes the speed, and never the answer.
  const char* draft;
  /// How many guesses a pass checks, up to 32. 0: as many as measured acceptance and cost justify.
  int32_t draft_tokens;
} vlm_engine_options;

/// Sets the defaults. `size` is `sizeof *options`.
VLM_API void vlm_engine_options_init(vlm_engine_options* options, size_t size);

/// Loads a model. The caller frees `*engine`, which works only in the process that created it.
VLM_API vlm_status vlm_engine_create(const vlm_engine_options* options, vlm_engine** engine);

/// No other call on this engine may be under way. Like every `_free` function, it accepts null.
VLM_API void vlm_engine_free(vlm_engine* engine);

typedef struct vlm_engine_info {
  vlm_model_files files;
  const char* isa;  ///< Starts with the VLM_ISA name of the kernels in use.
  bool has_vision;
  const char* why_no_vision;  ///< Without vision, the error that an image would get.
  int32_t threads;
  int32_t context;
  int32_t max_batch;
  int32_t vocabulary;
  vlm_cache_format cache_format;  ///< Never VLM_CACHE_DEFAULT.
  double load_s;                  ///< How long vlm_engine_create() took.
  /// What VLM_MODEL_DEFAULT stands for in a request: the checkpoint's settings, else greedy.
  float temperature;
  int32_t top_k;
  float top_p;
  float min_p;
  float repeat_penalty;
  const char* drafter;  ///< What `draft` chose: "off", "lookup", "mtp" or "dspark".
} vlm_engine_info;

/// The engine owns the result, which never changes.
VLM_API const vlm_engine_info* vlm_engine_get_info(const vlm_engine* engine);

/// The memory that is now kept for images and prompts seen before.
VLM_API vlm_status vlm_engine_cached_bytes(vlm_engine* engine, uint64_t* bytes);

/// Frees that memory. Requests under way are not disturbed.
VLM_API vlm_status vlm_engine_clear_caches(vlm_engine* engine);

/// How many calls of vlm_generate() are now in the batch, and how many are on their way to it.
VLM_API vlm_status vlm_engine_request_counts(vlm_engine* engine, int32_t* running,
                                             int32_t* waiting);

/// What a token stands for: perhaps part of a character, or a control token's spelling. The engine
/// owns `*bytes`, which has no terminator. An id that only pads the vocabulary has none.
VLM_API vlm_status vlm_engine_token_bytes(vlm_engine* engine, int32_t id, const char** bytes,
                                          size_t* size);

// Cancellation

/// A flag that ends every request which was given it.
typedef struct vlm_cancel vlm_cancel;

/// The caller frees `*cancel`, once no call is using it.
VLM_API vlm_status vlm_cancel_create(vlm_cancel** cancel);
VLM_API void vlm_cancel_free(vlm_cancel* cancel);

/// The flag stays set until it is reset. Both are safe in a signal handler.
VLM_API void vlm_cancel_set(vlm_cancel* cancel);
VLM_API void vlm_cancel_reset(vlm_cancel* cancel);

// Messages

typedef enum vlm_part_type {
  VLM_PART_TEXT = 0,      ///< `data` is text. It never becomes a control token.
  VLM_PART_IMAGE_FILE,    ///< `data` is the path of an image.
  VLM_PART_IMAGE_BYTES,   ///< `data` is an encoded image, such as a JPEG.
  VLM_PART_IMAGE_PIXELS,  ///< `data` is rows of upright pixels, from the top.
} vlm_part_type;

/// A byte for each channel, in this order in memory. X is ignored.
typedef enum vlm_pixel_format {
  VLM_PIXELS_RGB = 0,
  VLM_PIXELS_RGBA,
  VLM_PIXELS_RGBX,
  VLM_PIXELS_RGBA_PREMULTIPLIED,
  VLM_PIXELS_BGR,   ///< OpenCV's.
  VLM_PIXELS_BGRA,  ///< QImage::Format_ARGB32.
  VLM_PIXELS_BGRX,  ///< QImage::Format_RGB32, and a Windows bitmap of 32 bits.
  VLM_PIXELS_BGRA_PREMULTIPLIED,
  VLM_PIXELS_GRAY,
} vlm_pixel_format;

typedef struct vlm_part {
  size_t struct_size;
  vlm_part_type type;
  const void* data;
  size_t size;    ///< The bytes in `data`, with no terminator. Pixels do not use it.
  int32_t page;   ///< Of a file or an encoded image, from 0.
  int32_t width;  ///< This and the rest describe pixels.
  int32_t height;
  vlm_pixel_format pixel_format;
  size_t stride;  ///< The bytes from one row to the next. 0: the rows are packed.
} vlm_part;

/// A model's request to run a tool. A result's calls can go into a message as they are.
typedef struct vlm_tool_call {
  size_t struct_size;
  const char* id;  ///< What the tool's message quotes.
  const char* name;
  const char* arguments;  ///< A JSON object.
} vlm_tool_call;

typedef struct vlm_message {
  size_t struct_size;
  const char* role;  ///< "system", "user", "assistant" or "tool".
  const vlm_part* parts;
  size_t part_count;
  /// Of an assistant's message: the `reasoning` of its result, or null. The chat template keeps or
  /// drops it. Like a part's text, it never becomes a control token.
  const char* reasoning;
  size_t reasoning_size;
  const vlm_tool_call* tool_calls;  ///< Of an assistant's message, which then needs no parts.
  size_t tool_call_count;
  const char* tool_call_id;  ///< Of a tool's message: the call that it answers. It may be null.
} vlm_message;

static inline vlm_part vlm_make_part(vlm_part_type type, const void* data, size_t size) {
  const vlm_part part = {sizeof(vlm_part), type, data, size, 0, 0, 0, VLM_PIXELS_RGB, 0};
  return part;
}

static inline vlm_part vlm_text_part(const char* text) {
  return vlm_make_part(VLM_PART_TEXT, text, strlen(text));
}

static inline vlm_part vlm_image_file_part(const char* path) {
  return vlm_make_part(VLM_PART_IMAGE_FILE, path, strlen(path));
}

static inline vlm_part vlm_image_bytes_part(const void* bytes, size_t size) {
  return vlm_make_part(VLM_PART_IMAGE_BYTES, bytes, size);
}

static inline vlm_part vlm_image_pixels_part(const void* pixels, int32_t width, int32_t height,
                                             vlm_pixel_format format, size_t stride) {
  const vlm_part part = {
      sizeof(vlm_part), VLM_PART_IMAGE_PIXELS, pixels, 0, 0, width, height, format, stride};
  return part;
}

static inline vlm_message vlm_make_message(const char* role, const vlm_part* parts, size_t count) {
  const vlm_message message = {sizeof(vlm_message), role, parts, count, NULL, 0, NULL, 0, NULL};
  return message;
}

// Requests

/// In a sampling field: use the value in vlm_engine_info.
#define VLM_MODEL_DEFAULT (-1)

/// As `json_schema`: any JSON object.
#define VLM_ANY_JSON_OBJECT "{\"type\": \"object\"}"

typedef enum vlm_phase {
  VLM_PHASE_IMAGE_DECODE = 0,  ///< Counts images.
  VLM_PHASE_ENCODE,            ///< Counts the views that images are cut into.
  VLM_PHASE_PREFILL,           ///< Counts the prompt's tokens.
  VLM_PHASE_GENERATE,          ///< Counts generated tokens, out of the most that there may be.
} vlm_phase;

/// A choice that the model's chat template cannot honour is refused.
typedef enum vlm_thinking {
  VLM_THINKING_AUTO = 0,  ///< As the model's makers have it.
  VLM_THINKING_ON,
  VLM_THINKING_OFF,
} vlm_thinking;

typedef enum vlm_tool_choice {
  VLM_TOOL_CHOICE_AUTO = 0,  ///< The model answers or calls, as it sees fit.
  VLM_TOOL_CHOICE_NONE,      ///< It sees the tools, and answers.
  VLM_TOOL_CHOICE_REQUIRED,  ///< It makes one call: of `tool_name`, or if that is null of any tool.
} vlm_tool_choice;

typedef struct vlm_logit_bias {
  int32_t id;
  float bias;  ///< Added to the token's logit. From -100 to 100.
} vlm_logit_bias;

/// Under the model's own distribution, before any penalty, bias, schema or sampling.
typedef struct vlm_logprob {
  int32_t id;
  float logprob;
} vlm_logprob;

typedef struct vlm_token {
  int32_t id;
  float logprob;
  bool is_answer;                ///< Not reasoning, a tag, part of a tool call or an end token.
  const vlm_logprob* likeliest;  ///< The request's `top_logprobs`, in order.
  size_t likeliest_count;
} vlm_token;

/// A generated token, before any text that it completes. Returning false cancels the request.
typedef bool (*vlm_token_callback)(const vlm_token* token, void* user);

/// The request is valid, its images are decoded, and it has joined the queue. From here only a lack
/// of memory or a damaged model can fail it. Returning false cancels it.
typedef bool (*vlm_accepted_callback)(size_t prompt_count, void* user);

/// The next piece of the answer or of the reasoning: whole characters, and no part of a stop
/// string. It ends with a zero that `size` does not count. Returning false cancels the request.
typedef bool (*vlm_text_callback)(const char* text, size_t size, void* user);

/// Phases come in order, and one with nothing to do is left out. VLM_PHASE_GENERATE starts with
/// the first token. Returning false cancels the request.
typedef bool (*vlm_progress_callback)(vlm_phase phase, int64_t done, int64_t total, void* user);

typedef struct vlm_request {
  size_t struct_size;
  const vlm_message* messages;
  size_t message_count;
  /// Leaves out the chat template: the one message's parts are the whole prompt, special tokens in
  /// its text are read as such, and no BOS is added.
  bool raw;
  /// The most slices that an image is cut into. 0: the model's own limit.
  int32_t max_slices;

  /// Of the reasoning and the answer together. Starts as 2048. 0: as many as the context holds.
  int32_t max_tokens;
  /// The five sampling fields start as VLM_MODEL_DEFAULT.
  float temperature;        ///< 0 is greedy.
  int32_t top_k;            ///< 0 is off.
  float top_p;              ///< 1 is off.
  float min_p;              ///< 0 is off.
  float repeat_penalty;     ///< 1 is off. It counts generated tokens only.
  uint64_t seed;            ///< The same request with the same seed gives the same answer.
  const char* const* stop;  ///< Looked for in the answer, and not in the reasoning.
  size_t stop_count;
  bool ignore_eos;       ///< Goes on past an end token.
  int32_t top_logprobs;  ///< How many of the likeliest tokens to list at each step.

  /// Each may be null. Callbacks run on the calling thread, and a slow one delays nobody else.
  vlm_text_callback on_text;
  vlm_progress_callback on_progress;
  void* user;
  const vlm_cancel* cancel;

  vlm_thinking thinking;
  /// After this many tokens of reasoning the model is made to answer. 0: no limit.
  int32_t reasoning_budget;
  /// A level that the chat template has, such as "low". It implies thinking. Null: the default.
  const char* reasoning_effort;
  /// The patches in an image's token, 4 or 16, where the model has the choice. 0: its own.
  int32_t downsample;
  vlm_text_callback on_reasoning;  ///< As `on_text`, which gets the answer alone.

  /// Taken from the logit of each token generated so far: once, and once for each use. From -2
  /// to 2.
  float presence_penalty;
  float frequency_penalty;
  const vlm_logit_bias* logit_bias;
  size_t logit_bias_count;

  /// Gives each token's own log-probability, which is otherwise 0. `top_logprobs` implies it.
  bool logprobs;
  vlm_token_callback on_token;  ///< Each may be null.
  vlm_accepted_callback on_accepted;

  /// A JSON Schema, or null. An answer that ends with VLM_FINISH_STOP fits it. Reasoning is free.
  const char* json_schema;

  /// OpenAI's JSON array, or null: [{"type": "function", "function": {"name": ..., "description":
  /// ..., "parameters": {a JSON Schema}}}]. A chat template with no place for tools refuses them.
  const char* tools;
  const char* tool_name;
  vlm_tool_choice tool_choice;
  bool single_tool_call;  ///< Ends the answer with its first call.

  /// The last message is an assistant's, and the answer goes on from its text.
  bool continue_message;
  /// Starts a raw prompt with the BOS token, if the model's tokenizer adds one to plain text.
  bool add_bos;
  /// The whole prompt as tokens, in place of any messages.
  const int32_t* prompt_ids;
  size_t prompt_count;
} vlm_request;

/// Sets the defaults. `size` is `sizeof *request`.
VLM_API void vlm_request_init(vlm_request* request, size_t size);

typedef enum vlm_finish_reason {
  VLM_FINISH_STOP = 0,  ///< An end token or a stop string.
  VLM_FINISH_LENGTH,    ///< `max_tokens` or the context ran out.
  VLM_FINISH_CANCELLED,
  VLM_FINISH_TOOL_CALLS,  ///< As VLM_FINISH_STOP, with at least one call.
} vlm_finish_reason;

typedef struct vlm_result {
  const char* text;  ///< The answer. It ends with a zero that `text_size` does not count.
  size_t text_size;
  vlm_finish_reason finish_reason;
  const int32_t* prompt_ids;  ///< With the model's placeholder id at image positions.
  size_t prompt_count;
  size_t cached_count;       ///< How many of those were not computed again.
  const int32_t* token_ids;  ///< All that were generated, with any tags and end token.
  size_t token_count;
  /// For each token, the `logprobs_per_token` likeliest, in order.
  const vlm_logprob* logprobs;
  size_t logprobs_per_token;

  double image_decode_s;  ///< Decoding, resizing and slicing.
  double encode_s;        ///< With any wait for the tower to be packed, on its first use.
  double prefill_s;
  double first_token_s;  ///< From the start of the call. 0 if there was no token.
  double decode_s;       ///< The tokens after the first.

  /// What the model thought before it answered, without the tags. It too ends with a zero. If the
  /// model was still thinking at the end, `text` is empty.
  const char* reasoning;
  size_t reasoning_size;
  size_t reasoning_count;  ///< How many of the tokens it took.

  const float* token_logprobs;  ///< Each token's own, if the request asked for `logprobs`.

  /// They are no part of `text`, and never reach `on_text`. A call that is cut short is left out.
  const vlm_tool_call* tool_calls;
  size_t tool_call_count;

  size_t drafted_count;   ///< The tokens that a drafter guessed.
  size_t accepted_count;  ///< How many of those were right.
} vlm_result;

/// Answers a request, and blocks until it ends. Calls from several threads are batched, and each
/// gets the answer that it would get alone. A cancelled request succeeds, with the answer so far.
/// The caller frees `*result`. After an error it is null, and the engine is still usable.
VLM_API vlm_status vlm_generate(vlm_engine* engine, const vlm_request* request,
                                vlm_result** result);
VLM_API void vlm_result_free(vlm_result* result);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)

#endif  // VLM_VLM_H
