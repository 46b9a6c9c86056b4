#include "kernels/table.h"

namespace vlm::kernels::VLM_ISA {

extern const StreamKernels kStreamKernels;
extern const PanelKernels kPanelKernels;
extern const AttentionKernels kAttentionKernels;
extern const ElementwiseKernels kElementwiseKernels;
extern const ProbeKernels kProbeKernels;
extern const ImageKernels kImageKernels;

extern const KernelTable kTable{VLM_LANES,         kStreamKernels,      kPanelKernels,
                                kAttentionKernels, kElementwiseKernels, kProbeKernels,
                                kImageKernels};

}  // namespace vlm::kernels::VLM_ISA
