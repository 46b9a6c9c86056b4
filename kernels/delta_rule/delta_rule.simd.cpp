// One head of the gated delta rule, from its projections to its gated result, a chunk at a time.

#include "kernels/delta_rule/recurrence.h"
#include "kernels/elementwise/gates.h"
#include "kernels/elementwise/norms.h"

namespace vlm::kernels::VLM_ISA {
namespace {

constexpr Index kChunk = DeltaRule::kChunk;

/// Far enough from underflow that keys can be multiplied and divided by what is owed.
constexpr float kLeastOwed = 0x1p-60F;

VLM_INLINE void copy_floats(const float* from, Index count, float* to) {
  std::memmove(to, from, count * sizeof(float));
}

VLM_INLINE void prefetch_floats(const float* from, Index count) {
  for (Index i = 0; i < count; i += kCacheLine / 4) prefetch(from + i);
}

class Head {
 public:
  Head(const DeltaRule& rule, const DeltaSpan& span, Index head, float* scratch)
      : rule_(rule),
        span_(span),
        head_(head),
        history_((rule.convolution.rows - 1) * rule.channels()),
        from_(span.before + head * rule.head_state()),
        to_(span.after + head * rule.head_state()),
        owed_(to_ + rule.key_size * rule.padded_value()),
        window_(scratch),
        prepared_(scratch + history_ + kChunk * rule.channels()) {
    const Index key_head =
        rule.tiled_heads ? head % rule.key_heads : head / (rule.value_heads / rule.key_heads);
    const Index keys = rule.key_heads * rule.key_size;
    parts_ = {{{key_head * rule.key_size, rule.key_size, 0},
               {keys + key_head * rule.key_size, rule.key_size, rule.padded_key()},
               {2 * keys + head * rule.value_size, rule.value_size, 2 * rule.padded_key()}}};
  }

  void run() {
    const float* owed = from_ + (owed_ - to_);
    copy_floats(owed, rule_.padded_key(), owed_);
    copy_floats(owed + rule_.padded_key(), history_, window_);
    for (Index first = 0; first < span_.output.rows; first += kChunk) {
      const Index count = min(kChunk, span_.output.rows - first);
      for (Index i = 0; i < count; ++i) prepare(first + i, i);
      copy_floats(window_ + count * rule_.channels(), history_, window_);
      const Index vectors = ceil_div(rule_.value_size, kLanes);
      for (Index v = 0; v < vectors; v += kStripVectors) {
        with_constant<kStripVectors>(vectors - v, [&](auto width) VLM_LAMBDA {
          run_strip<width>(v * kLanes, first, count);
        });
      }
      from_ = to_;
      for (Index i = 0; i < count; ++i) finish(first + i, steps_[i].value);
    }
    copy_floats(window_, history_, owed_ + rule_.padded_key());
  }

 private:
  /// The head's query, key or value.
  struct Part {
    Index column;  ///< In the projections.
    Index size;
    Index offset;  ///< In a row of the window.
  };

  /// Adds a row's part to the window, and convolves it. Returns 1 / its length.
  VLM_INLINE float convolve(const Part& part, Index row, Index slot, float* output) const {
    const Index channels = rule_.channels();
    const Index taps = rule_.convolution.rows;
    const Index stride = rule_.convolution.stride;
    const float* weights = rule_.convolution.data + part.column;
    const float* input = span_.projected.data + row * span_.projected.stride + part.column;
    float* window = window_ + slot * channels + part.offset;
    F32 squares{};
    for_each_vector(part.size, [&](Index i, auto lanes) VLM_LAMBDA {
      const F32 newest = load_first(input + i, lanes);
      store(window + (taps - 1) * channels + i, newest);
      F32 sum = newest * load_first(weights + (taps - 1) * stride + i, lanes);
      for (Index tap = 0; tap < taps - 1; ++tap) {
        sum = fma(load(window + tap * channels + i), load_first(weights + tap * stride + i, lanes),
                  sum);
      }
      const F32 result = silu(sum);
      store(output + i, result);
      squares = fma(result, result, squares);
    });
    constexpr float kEpsilon = 1e-6F;
    return 1 / __builtin_sqrtf(sum_of_lanes(squares) + kEpsilon);
  }

  VLM_INLINE F32 decay(F32 z) const {
    const float rate = rule_.decay_rates[head_];
    return exp(rule_.bounded_decay ? rule_.lower_bound * sigmoid(rate * z) : -rate * softplus(z));
  }

  /// Writes what is owed once a row has decayed the state. Returns whether it is time to pay.
  VLM_INLINE bool add_decay(Index row, float* owed) const {
    const float* z = span_.decays.data + row * span_.decays.stride;
    const F32 of_head =
        rule_.decay_by_channel ? F32{} : decay(splat(z[head_] + rule_.decay_bias[head_]));
    F32 least = splat(1);
    for_each_vector(rule_.key_size, [&](Index i, auto lanes) VLM_LAMBDA {
      const Index channel = head_ * rule_.key_size + i;
      const F32 kept = rule_.decay_by_channel ? decay(load_first(z + channel, lanes) +
                                                      load_first(rule_.decay_bias + channel, lanes))
                                              : of_head;
      const F32 product = load(owed_ + i) * kept;
      store(owed + i, product);
      least = min(least, product);
    });
    return -max_of_lanes(-least) < kLeastOwed;
  }

  void prepare(Index row, Index slot) {
    const Index padded = rule_.padded_key();
    float* memory = prepared_ + slot * (rule_.channels() + 2 * padded);
    DeltaStep& step = steps_[slot];
    step = {.query = memory,
            .write_key = memory + padded,
            .value = memory + 4 * padded,
            .read_key = memory + 2 * padded,
            .payment = memory + 3 * padded};
    const float query_factor = convolve(parts_[0], row, slot, step.query) /
                               __builtin_sqrtf(static_cast<float>(rule_.key_size));
    const float key_factor = convolve(parts_[1], row, slot, step.write_key);
    convolve(parts_[2], row, slot, step.value);
    step.strength = sigmoid(splat(span_.strengths.data[row * span_.strengths.stride + head_]))[0];
    step.pays = add_decay(row, step.payment);
    for (Index i = 0; i < rule_.key_size; i += kLanes) {
      const F32 key = load(step.write_key + i) * key_factor;
      const F32 owed = step.pays ? splat(1) : load(step.payment + i);
      store(step.read_key + i, key * load(step.payment + i));
      store(step.write_key + i, key / owed);
      store(step.query + i, load(step.query + i) * query_factor * owed);
      store(owed_ + i, owed);
    }
  }

  /// A head's share of each row is a few short runs, too far apart for the hardware to foresee.
  /// It must be inlined: GCC drops a call that only prefetches.
  VLM_INLINE void fetch(Index row) const {
    prefetch_floats(span_.gates.data + row * span_.gates.stride + head_ * rule_.value_size,
                    rule_.value_size);
    const Index later = row + kChunk;
    if (later >= span_.output.rows) return;
    for (const Part& part : parts_) {
      prefetch_floats(span_.projected.data + later * span_.projected.stride + part.column,
                      part.size);
    }
    const Index decays = rule_.decay_by_channel ? rule_.key_size : 1;
    prefetch_floats(span_.decays.data + later * span_.decays.stride + head_ * decays, decays);
    prefetch(span_.strengths.data + later * span_.strengths.stride + head_);
  }

  template <int Vectors>
  [[gnu::noinline]] void run_strip(Index col, Index first, Index count) const {
    const Index offset = col * rule_.key_size;
    StateStrip<Vectors> strip(from_ + offset, to_ + offset, rule_.key_size);
    strip.recall(steps_[0].read_key);
    for (Index i = 0; i < count; ++i) {
      if (col == 0) fetch(first + i);
      const float* next_read_key = steps_[min(i + 1, count - 1)].read_key;
      if (steps_[i].pays) {
        strip.template step<true>(steps_[i], col, next_read_key);
      } else {
        strip.template step<false>(steps_[i], col, next_read_key);
      }
    }
  }

  void finish(Index row, const float* result) const {
    const Index size = rule_.value_size;
    const float factor = inverse_spread(result, size, 0, rule_.norm_epsilon);
    const float* gates = span_.gates.data + row * span_.gates.stride + head_ * size;
    float* output = span_.output.data + row * span_.output.stride + head_ * size;
    for_each_vector(size, [&](Index i, auto lanes) VLM_LAMBDA {
      const F32 gate = load_first(gates + i, lanes);
      const F32 normed = load(result + i) * factor * load_first(rule_.norm_gain + i, lanes);
      store_first(output + i, normed * (rule_.silu_gate ? silu(gate) : sigmoid(gate)), lanes);
    });
  }

  const DeltaRule& rule_;
  const DeltaSpan& span_;
  Index head_;
  Index history_;  ///< The floats that the convolution remembers.
  const float* from_;
  float* to_;
  float* owed_;  ///< Zero in an empty state, which therefore pays at once.
  float* window_;
  float* prepared_;
  std::array<Part, 3> parts_;
  std::array<DeltaStep, kChunk> steps_;
};

void advance(const DeltaRule& rule, const DeltaSpan& span, Index head, float* scratch) {
  Head(rule, span, head, scratch).run();
}

}  // namespace

extern const DeltaRuleKernels kDeltaRuleKernels{advance};

}  // namespace vlm::kernels::VLM_ISA
