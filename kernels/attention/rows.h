#pragma once

// The members of AttentionKernels that move rows in and out of pages.

#include "kernels/attention/kernels.h"

namespace vlm::kernels::VLM_ISA {

void store_rows(const PageLayout& layout, std::byte* page, Index slot, ConstRows keys,
                ConstRows values, const float* centre);
void stage_latents(const LatentBlock& block);
void pack_query(const PageLayout& layout, const float* query, float scale, std::uint32_t* words,
                RowScale* row_scale);
void finish_query(const PageLayout& layout, const Gathered* total, float* output);

}  // namespace vlm::kernels::VLM_ISA
