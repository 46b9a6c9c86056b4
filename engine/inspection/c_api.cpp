#include <algorithm>
#include <array>
#include <future>
#include <memory>

#include "base/available_memory.h"
#include "engine/engine.h"
#include "engine/guarded.h"
#include "engine/inspection/inspection.h"
#include "engine/inspection/metadata_json.h"
#include "engine/inspection/results.h"
#include "kernels/bandwidth.h"

using namespace vlm;
using namespace vlm::engine;

struct vlm_inspection : Inspection {
  using Inspection::Inspection;
};

vlm_status vlm_inspection_create(const char* model, const char* mmproj,
                                 vlm_inspection** inspection) {
  return create(inspection, [&] {
    return std::make_unique<vlm_inspection>(require(model, "model"),
                                            mmproj != nullptr ? mmproj : "");
  });
}

void vlm_inspection_free(vlm_inspection* inspection) { delete inspection; }

const vlm_model_info* vlm_inspection_get_info(const vlm_inspection* inspection) {
  return inspection != nullptr ? &inspection->info() : nullptr;
}

const vlm_layer_info* vlm_inspection_get_layer(const vlm_inspection* inspection, size_t index) {
  if (inspection == nullptr || index >= inspection->layers().size()) return nullptr;
  return &inspection->layers()[index];
}

const vlm_tensor_info* vlm_inspection_get_tensor(const vlm_inspection* inspection, size_t index) {
  if (inspection == nullptr || index >= inspection->tensors().size()) return nullptr;
  return &inspection->tensors()[index];
}

const char* vlm_mixer_name(vlm_mixer mixer) {
  constexpr std::array<std::string_view, 5> kNames{"attention", "delta-rule", "mla", "sparse-mla",
                                                   "sparse-attention"};
  return name_at(kNames, mixer);
}

const char* vlm_tensor_role_name(vlm_tensor_role role) {
  return role == VLM_ROLE_UNKNOWN ? "Unknown" : name_at(models::kTensorRoleNames, role);
}

vlm_status vlm_inspection_metadata(const vlm_inspection* inspection, size_t longest_list,
                                   char* buffer, size_t* length) {
  return guarded([&] {
    write_string(to_json(require(inspection, "inspection")->metadata(), longest_list), buffer,
                 length);
  });
}

vlm_status vlm_inspection_estimate(const vlm_inspection* inspection, int64_t context,
                                   vlm_cache_format cache_format, vlm_memory_estimate* estimate,
                                   size_t size) {
  return guarded([&] {
    const auto format =
        kernel_format(cache_format == VLM_CACHE_DEFAULT ? VLM_CACHE_F16 : cache_format);
    write_struct(require(estimate, "estimate"), size,
                 require(inspection, "inspection")->estimate(context, format));
  });
}

vlm_status vlm_measure_bandwidth(int32_t threads, double* bytes_per_second) {
  return guarded([&] {
    constexpr Index kMostBytes = Index{512} << 20;
    constexpr int kRounds = 3;
    double& result = *require(bytes_per_second, "bytes_per_second");
    check_range("threads", threads, 0, kernels::Compute::kMostThreads);
    const Index bytes = std::clamp<Index>(available_memory() / 4, 1, kMostBytes);
    // On a thread of its own, so that OpenMP leaves no team attached to the caller's.
    std::async(std::launch::async, [&] {
      kernels::Compute compute(threads, kernels::Precision::Fast);
      compute.run([&] { result = vlm::kernels::BandwidthProbe(compute, bytes, kRounds).best(); });
    }).get();
  });
}
