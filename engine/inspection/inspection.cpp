#include "engine/inspection/inspection.h"

#include <algorithm>
#include <cstdint>

#include "base/available_memory.h"
#include "engine/arguments.h"
#include "engine/text/text_codec.h"
#include "loaders/store/location.h"
#include "models/registry.h"

namespace vlm::engine {
namespace {

static_assert(VLM_ROLE_VISION == static_cast<int>(models::TensorRole::Vision));
static_assert(VLM_MIXER_SPARSE_ATTENTION == static_cast<int>(models::MixerKind::SparseAttention));

constexpr std::uint64_t kWorkingBytes = std::uint64_t{512} << 20;

}  // namespace

Inspection::Inspection(const std::string& name, const std::filesystem::path& projector) {
  const loaders::ModelLocation location = loaders::locate_model(name);
  attempt([&] { model_.emplace(models::load_model(name, {.projector = projector})); });
  if (model_) {
    describe_bound(*model_);
  } else {
    unbound_.emplace(location.model, loaders::IfUnsupported::Describe);
    describe_unbound();
  }

  const loaders::Checkpoint& files = checkpoint();
  for (const std::string& warning : files.warnings()) warnings_.push_back(warning.c_str());
  if (files.unsupported().empty() || files.quantization().method != loaders::Method::None) {
    quantization_ = vlm_quantization_config(files);
    info_.quantization = &quantization_;
  }
  const bool has_projector = model_ && model_->projector;
  info_.files = {files.path().c_str(), has_projector ? model_->projector->path().c_str() : ""};
  info_.missing = missing_.data();
  info_.missing_count = missing_.size();
  info_.warnings = warnings_.data();
  info_.warning_count = warnings_.size();
  info_.tensor_count = tensors_.size();
  info_.layer_count = layers_.size();
}

const loaders::Checkpoint& Inspection::checkpoint() const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor sets one.
  return model_ ? model_->checkpoint : *unbound_;
}

void Inspection::attempt(FunctionRef<void()> step) {
  try {
    step();
  } catch (const Error& error) {
    const char* reason = keep(error.what());
    if (std::ranges::count(missing_, reason) == 0) missing_.push_back(reason);
  }
}

void Inspection::describe_bound(const models::Model& model) {
  info_.family = model.family.c_str();
  info_.architecture = model.architecture.c_str();
  info_.context = model.context_length;
  info_.has_vision = model.vision != nullptr;
  for (const models::LayerSummary& layer : model.layers) {
    layers_.push_back({static_cast<vlm_mixer>(layer.mixer), static_cast<int32_t>(layer.experts),
                       static_cast<int32_t>(layer.experts_per_token), layer.is_mtp});
  }
  list_tensors(model.checkpoint, model.uses);
  if (model.projector) list_tensors(*model.projector, model.projector_uses);
  attempt([&] { const text::TextCodec codec(model.checkpoint, {}); });
}

void Inspection::describe_unbound() {
  const loaders::Checkpoint& files = checkpoint();
  const bool is_gguf = files.container() == loaders::Container::Gguf;
  const std::string_view key = is_gguf ? "general.architecture" : "model_type";
  const bool is_named = metadata().holds<std::string_view>(key);
  info_.family = info_.architecture =
      keep(std::string(is_named ? metadata().get<std::string_view>(key) : ""));
  list_tensors(files, {});
  // Loading stopped at the quantization, and the architecture may be missing as well.
  if (files.unsupported().empty()) return;
  attempt([&] {
    if (const models::VisionFamily* family = models::find_vision_family(files)) {
      info_.family = keep(std::string(family->name));
    } else {
      models::find_decoder_family({info_.architecture, metadata()});
    }
  });
}

void Inspection::list_tensors(const loaders::Checkpoint& file,
                              std::span<const models::TensorUse> uses) {
  for (std::size_t index = 0; index < file.tensors().size(); ++index) {
    const loaders::Tensor& tensor = file.tensors()[index];
    tensors_.push_back({
        .name = tensor.name.c_str(),
        .type = keep(tensor.type_name()),
        .shape = tensor.shape.data(),
        .rank = tensor.shape.size(),
        .bytes = static_cast<std::uint64_t>(tensor.stored_bytes()),
        .role = uses.empty() ? VLM_ROLE_UNKNOWN : static_cast<vlm_tensor_role>(uses[index].role),
        .is_used = !uses.empty() && uses[index].runs,
    });
  }
}

double Inspection::share_of_experts() const {
  double chosen = 0;
  double all = 0;
  for (const vlm_layer_info& layer : layers_) {
    if (layer.is_mtp) continue;
    chosen += layer.experts_per_token;
    all += layer.experts;
  }
  return all > 0 ? chosen / all : 0;
}

vlm_memory_estimate Inspection::estimate(Index context, kernels::CacheFormat format) const {
  if (!model_) fail(ErrorCode::Unsupported, "{}", missing_.front());
  check_range("context", context, 1, model_->context_length);
  std::array<std::uint64_t, models::kTensorRoleNames.size()> bytes{};
  vlm_memory_estimate memory{.working = kWorkingBytes};
  for (const vlm_tensor_info& tensor : tensors_) {
    if (!tensor.is_used) continue;
    bytes.at(tensor.role) += tensor.bytes;
    memory.weights += tensor.bytes;
  }

  const std::uint64_t experts = bytes[VLM_ROLE_MOE_EXPERT];
  memory.state = model_->decoder.state_bytes(context, format);
  memory.total = memory.weights + memory.state + memory.working;
  memory.least = memory.total - experts;
  memory.available = available_memory();
  memory.fit = memory.total <= memory.available   ? VLM_FITS
               : memory.least <= memory.available ? VLM_FITS_STREAMING
                                                  : VLM_DOES_NOT_FIT;
  // Embeddings are read whole only where they are also the head.
  const std::uint64_t looked_up = bytes[VLM_ROLE_LM_HEAD] > 0 ? bytes[VLM_ROLE_EMBEDDING] : 0;
  memory.read_per_token =
      memory.weights - bytes[VLM_ROLE_VISION] - looked_up - experts +
      static_cast<std::uint64_t>(static_cast<double>(experts) * share_of_experts());
  return memory;
}

}  // namespace vlm::engine
