#include "kernels/table.h"

namespace vlm::kernels {

namespace VLM_BASE_ISA {
extern const StreamKernels kStreamKernels;
extern const DeltaRuleKernels kDeltaRuleKernels;
extern const HyperConnectionKernels kHyperConnectionKernels;
extern const ElementwiseKernels kElementwiseKernels;
extern const ImageKernels kImageKernels;
}  // namespace VLM_BASE_ISA

namespace VLM_ISA {
extern const PanelKernels kPanelKernels;
extern const AttentionKernels kAttentionKernels;
extern const ProbeKernels kProbeKernels;

extern const KernelTable kTable{.lanes = VLM_LANES,
                                .stream = VLM_BASE_ISA::kStreamKernels,
                                .panel = kPanelKernels,
                                .attention = kAttentionKernels,
                                .delta_rule = VLM_BASE_ISA::kDeltaRuleKernels,
                                .hyper_connection = VLM_BASE_ISA::kHyperConnectionKernels,
                                .elementwise = VLM_BASE_ISA::kElementwiseKernels,
                                .probes = kProbeKernels,
                                .image = VLM_BASE_ISA::kImageKernels};
}  // namespace VLM_ISA

}  // namespace vlm::kernels
