/// vlm: what a model's files hold, found without loading its weights.
///
/// The rules at the top of vlm.h hold here too. `model` is as in vlm_engine_options.

#ifndef VLM_CHECKPOINT_H
#define VLM_CHECKPOINT_H

// NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C.

#include "vlm/vlm.h"

#ifdef __cplusplus
extern "C" {
#endif

// Quantization configs
//
// The functions that return a value give 0 for a null config. Where a checkpoint quantizes modules
// in several ways, they describe its main or first one.
//
// A string goes to `buffer`, which has room for `*length` bytes, with a final zero. `*length`
// becomes the room that it needs, that zero included. A null buffer asks only for that, and one
// that is too small gets VLM_ERROR_LIMIT_EXCEEDED and is left as it was.

typedef struct vlm_quantization_config vlm_quantization_config;

typedef enum vlm_quantization_method {
  VLM_QUANTIZATION_NONE = 0,
  VLM_QUANTIZATION_GGUF,  ///< Each tensor names its own type, so there are no bits or groups here.
  VLM_QUANTIZATION_GPTQ,  ///< AutoRound's checkpoints are this or AWQ, by their layout.
  VLM_QUANTIZATION_AWQ,
  VLM_QUANTIZATION_BITSANDBYTES,
  VLM_QUANTIZATION_FP8,
  VLM_QUANTIZATION_MXFP8,
  VLM_QUANTIZATION_MXFP4,
  VLM_QUANTIZATION_COMPRESSED_TENSORS,
  VLM_QUANTIZATION_MODELOPT,
  VLM_QUANTIZATION_MLX,
} vlm_quantization_method;

/// How a stored zero point gives the one that is subtracted from codes.
typedef enum vlm_zeros_convention {
  VLM_ZEROS_NONE = 0,
  VLM_ZEROS_AS_STORED,           ///< GPTQ v2, AWQ and compressed-tensors.
  VLM_ZEROS_MINUS_ONE,           ///< GPTQ v1: add 1 to each field, modulo its range.
  VLM_ZEROS_MINUS_ONE_IN_WORDS,  ///< GPTQModel's v1: add those 1s to whole words, with carries.
  VLM_ZEROS_OFFSETS,             ///< MLX: a float is added after scaling instead.
} vlm_zeros_convention;

/// Reads the config as loading does, and checks it against the tensors' headers. A model that is
/// not quantized has one too, with VLM_QUANTIZATION_NONE. The caller frees `*config`.
VLM_API vlm_status vlm_quantization_config_read(const char* model,
                                                vlm_quantization_config** config);
VLM_API void vlm_quantization_config_free(vlm_quantization_config* config);

VLM_API vlm_quantization_method
vlm_quantization_config_method(const vlm_quantization_config* config);
VLM_API int32_t vlm_quantization_config_bits(const vlm_quantization_config* config);
/// The weights in a row that share a scale. -1: all of them.
VLM_API int64_t vlm_quantization_config_group_size(const vlm_quantization_config* config);
VLM_API bool vlm_quantization_config_sym(const vlm_quantization_config* config);
VLM_API bool vlm_quantization_config_desc_act(const vlm_quantization_config* config);
VLM_API vlm_zeros_convention
vlm_quantization_config_zeros_convention(const vlm_quantization_config* config);
VLM_API bool vlm_quantization_config_double_quant(const vlm_quantization_config* config);

/// "int", "nf4", "fp4", "fp8", "mxfp8", "mxfp4" or "nvfp4"; "" where there are no bits.
VLM_API vlm_status vlm_quantization_config_quant_type(const vlm_quantization_config* config,
                                                      char* buffer, size_t* length);
/// The type that bitsandbytes declares its nibbles to be, such as "uint8". Otherwise "".
VLM_API vlm_status vlm_quantization_config_quant_storage(const vlm_quantization_config* config,
                                                         char* buffer, size_t* length);

/// This goes by the tensors. A head that is tied to the embeddings is whatever they are.
VLM_API bool vlm_quantization_config_lm_head_quantized(const vlm_quantization_config* config);

/// The config's list of modules left unquantized, under whichever key its tool keeps that. Loading
/// goes by the tensors instead, since the names in these lists are often stale.
VLM_API size_t
vlm_quantization_config_modules_to_not_convert_count(const vlm_quantization_config* config);
VLM_API vlm_status vlm_quantization_config_modules_to_not_convert_get(
    const vlm_quantization_config* config, size_t index, char* buffer, size_t* length);
/// Whether the list covers a module, such as "model.layers.0.mlp.gate", by its own tool's rule.
VLM_API vlm_status vlm_quantization_config_modules_to_not_convert_match(
    const vlm_quantization_config* config, const char* module, bool* matches);

/// Such as "gptq" and "minus-one". Null for a value that is not in the enum.
VLM_API const char* vlm_quantization_method_name(vlm_quantization_method method);
VLM_API const char* vlm_zeros_convention_name(vlm_zeros_convention convention);

// Inspection

/// A description of a model. It owns all that its functions point to, and never changes.
typedef struct vlm_inspection vlm_inspection;

/// Succeeds for a model that cannot run too, if its files are whole. `mmproj` may be null. The
/// caller frees `*inspection`.
VLM_API vlm_status vlm_inspection_create(const char* model, const char* mmproj,
                                         vlm_inspection** inspection);
VLM_API void vlm_inspection_free(vlm_inspection* inspection);

typedef struct vlm_model_info {
  vlm_model_files files;
  const char* family;        ///< Such as "SmolVLM". Where there is none, the architecture.
  const char* architecture;  ///< As the checkpoint spells it.
  /// Why the model cannot run, a line each. None if it can.
  const char* const* missing;
  size_t missing_count;
  const char* const* warnings;
  size_t warning_count;
  /// Null if the method is not known. Do not free it.
  const vlm_quantization_config* quantization;
  size_t tensor_count;
  /// These three, and the tensors' roles, are unset where no family could bind the tensors.
  size_t layer_count;
  int64_t context;
  bool has_vision;
} vlm_model_info;

VLM_API const vlm_model_info* vlm_inspection_get_info(const vlm_inspection* inspection);

typedef enum vlm_mixer {
  VLM_MIXER_ATTENTION = 0,
  VLM_MIXER_DELTA_RULE,  ///< KDA or a gated delta net, whose state does not grow.
  VLM_MIXER_MLA,
  VLM_MIXER_SPARSE_MLA,
  VLM_MIXER_SPARSE_ATTENTION,  ///< Over the blocks of positions that an indexer chooses.
} vlm_mixer;

typedef struct vlm_layer_info {
  vlm_mixer mixer;
  int32_t experts;  ///< Routed ones. 0: the feed-forward block is dense.
  int32_t experts_per_token;
  bool is_mtp;  ///< It predicts a later token, and is used only to draft.
} vlm_layer_info;

/// Null past the last.
VLM_API const vlm_layer_info* vlm_inspection_get_layer(const vlm_inspection* inspection,
                                                       size_t index);

/// What a tensor is for. Any delta rule takes the KDA roles, and any attention the MLA ones.
typedef enum vlm_tensor_role {
  VLM_ROLE_UNKNOWN = -1,
  VLM_ROLE_EMBEDDING = 0,
  VLM_ROLE_LM_HEAD,
  VLM_ROLE_FINAL_NORM,
  VLM_ROLE_KDA_PROJECTION,
  VLM_ROLE_KDA_CONV,
  VLM_ROLE_KDA_DECAY,
  VLM_ROLE_KDA_GATE,
  VLM_ROLE_KDA_NORM,
  VLM_ROLE_MLA_PROJECTION,  ///< Also every mixer's output projection.
  VLM_ROLE_MLA_NORM,
  VLM_ROLE_INDEXER,
  VLM_ROLE_INDEXER_NORM,
  VLM_ROLE_MOE_ROUTER,
  VLM_ROLE_MOE_EXPERT,
  VLM_ROLE_MOE_SHARED,
  VLM_ROLE_DENSE_FFN,
  VLM_ROLE_LAYER_NORM,
  VLM_ROLE_HYPER_CONNECTION,
  VLM_ROLE_MTP_PROJECTION,
  VLM_ROLE_MTP_NORM,
  VLM_ROLE_VISION,
} vlm_tensor_role;

/// Such as "sparse-mla" and "MoeExpert". Null for a value that is not in the enum.
VLM_API const char* vlm_mixer_name(vlm_mixer mixer);
VLM_API const char* vlm_tensor_role_name(vlm_tensor_role role);

/// A quantized module `P` is the one tensor `P.weight`, with the shape of its weights.
typedef struct vlm_tensor_info {
  const char* name;
  const char* type;      ///< Such as "BF16", "Q4_K" or "GPTQ4".
  const int64_t* shape;  ///< The last dimension varies fastest.
  size_t rank;
  uint64_t bytes;  ///< With its scales and zero points.
  vlm_tensor_role role;
  bool is_used;  ///< False if answers never read it.
} vlm_tensor_info;

/// The model's in the order of their names, then the vision file's. Null past the last.
VLM_API const vlm_tensor_info* vlm_inspection_get_tensor(const vlm_inspection* inspection,
                                                         size_t index);

/// A GGUF's keys or config.json, as one JSON object, in `buffer` as for a quantization config. A
/// list of more than `longest_list` items becomes {"length": N, "first": [...]}.
VLM_API vlm_status vlm_inspection_metadata(const vlm_inspection* inspection, size_t longest_list,
                                           char* buffer, size_t* length);

typedef enum vlm_fit {
  VLM_FITS = 0,
  VLM_FITS_STREAMING,  ///< With routed experts read from disk as they are needed.
  VLM_DOES_NOT_FIT,
} vlm_fit;

/// For one sequence. All are in bytes.
typedef struct vlm_memory_estimate {
  size_t struct_size;
  uint64_t weights;
  uint64_t state;    ///< Keys, values and recurrent state.
  uint64_t working;  ///< An allowance for activations, images and the program.
  uint64_t total;
  uint64_t least;      ///< The total without routed experts.
  uint64_t available;  ///< To this process, now.
  vlm_fit fit;
  /// The weights that each generated token reads. Bandwidth over this bounds the speed of decoding.
  uint64_t read_per_token;
} vlm_memory_estimate;

/// `context` is in tokens, at most the model's own. `size` is `sizeof *estimate`. Gives
/// VLM_ERROR_UNSUPPORTED for a model that has no layers.
VLM_API vlm_status vlm_inspection_estimate(const vlm_inspection* inspection, int64_t context,
                                           vlm_cache_format cache_format,
                                           vlm_memory_estimate* estimate, size_t size);

/// How fast threads read memory here. It takes up to 512 MiB for a moment. 0: a thread a core.
VLM_API vlm_status vlm_measure_bandwidth(int32_t threads, double* bytes_per_second);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming)

#endif  // VLM_CHECKPOINT_H
