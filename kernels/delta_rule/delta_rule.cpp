#include "kernels/delta_rule/delta_rule.h"

namespace vlm::kernels {

void advance(Compute& compute, const DeltaRule& rule, std::span<const DeltaSpan> spans) {
  constexpr Index kFloat = sizeof(float);
  const Index cells = rule.value_heads * rule.key_size * rule.value_size;
  for (const DeltaSpan& span : spans) {
    compute.tally().add(Arithmetic::F32, 3 * cells * span.output.rows, 2 * cells * kFloat);
  }
  const Scratch scratch = compute.scratch(0, rule.scratch() * kFloat);
  compute.parallel_for(
      "delta rule", std::ssize(spans) * rule.value_heads, [&](Index piece, int worker) {
        compute.table().delta_rule.advance(rule, spans[piece / rule.value_heads],
                                           piece % rule.value_heads,
                                           reinterpret_cast<float*>(scratch.of_worker(worker)));
      });
}

}  // namespace vlm::kernels
