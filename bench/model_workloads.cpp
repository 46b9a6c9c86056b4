#include "bench/model_workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/mapped_file.h"
#include "loaders/image/decode.h"

namespace vlm::bench {
namespace {

using kernels::Compute;
using kernels::RowMode;
using SharedModel = std::shared_ptr<models::Model>;

/// Fills an empty sequence in the passes that the engine would use for one long message.
void append_tokens(Compute& compute, models::Decoder& decoder, models::Sequence& sequence,
                   Index count) {
  using models::Decoder;
  std::vector<TokenId> ids(count);
  std::ranges::generate(
      ids, [&, random = std::minstd_rand()]() mutable { return random() % decoder.vocabulary(); });
  const bool many = count - Decoder::kSinkRows >= kernels::kManyRows;
  for (Index done = 0; done < count; done = sequence.length()) {
    const Index left = count - done;
    const Index rows = many && done == 0 ? Decoder::kSinkRows
                                         : ceil_div(left, ceil_div(left, decoder.most_rows()));
    const models::Span span{
        &sequence, std::span(ids).subspan(done, rows), {}, rows == left ? 1 : 0};
    decoder.forward(compute, {&span, 1}, many && done > 0 ? RowMode::Many : RowMode::Few);
  }
}

Workload read_image(const SharedModel& model, const std::string& path) {
  return {"decode-and-resize", [=](Compute& /*compute*/) {
            const auto run = [=] {
              const loaders::Image image = loaders::decode_image(MappedFile(path).bytes());
              model->vision->cut(image, model->vision->plan(image.width(), image.height(), {}, 0));
            };
            return Prepared{run, 1};
          }};
}

/// The overview of a square picture, through tower and projector.
Workload encode_view(const SharedModel& model) {
  const models::ViewPlan view = model->vision->plan(448, 448, {.max_slices = 1}, 0).views.front();
  return {fmt::format("view/{}x{}", view.size.width, view.size.height), [=](Compute& compute) {
            const auto image = std::make_shared<loaders::Image>(view.size.width, view.size.height);
            const auto pixels = image->mutable_pixels();
            std::generate_n(pixels.data, pixels.rows * pixels.cols, std::minstd_rand());
            const auto tokens = std::make_shared<RowBuffer>();
            const auto run = [=, &compute] {
              model->vision->encode(compute, *image,
                                    tokens->shape(view.tokens, model->decoder.width()));
            };
            return Prepared{run, 1};
          }};
}

Workload prefill(const SharedModel& model, Index tokens, kernels::CacheFormat format) {
  return {fmt::format("prefill/tokens:{}", tokens), [=](Compute& compute) {
            const auto run = [=, &compute] {
              models::Sequence sequence = model->decoder.new_sequence(format);
              append_tokens(compute, model->decoder, sequence, tokens);
            };
            return Prepared{run, tokens};
          }};
}

Workload decode(const SharedModel& model, Index context, Index batch, kernels::CacheFormat format) {
  constexpr Index kSteps = 16;
  return {fmt::format("decode/context:{}/batch:{}", context, batch), [=](Compute& compute) {
            const auto prompts = std::make_shared<std::vector<models::Sequence>>();
            for (Index i = 0; i < batch; ++i) {
              append_tokens(compute, model->decoder,
                            prompts->emplace_back(model->decoder.new_sequence(format)), context);
            }
            const auto run = [=, &compute] {
              // Tokens differ, as they choose the experts and which activations are outliers.
              std::vector<TokenId> ids(batch);
              std::minstd_rand random;
              std::vector<models::Sequence> sequences(batch);
              std::vector<models::Span> spans;
              for (Index i = 0; i < batch; ++i) {
                sequences[i] = (*prompts)[i].fork(context);
                spans.push_back({&sequences[i], {&ids[i], 1}, {}, 1});
              }
              for (Index step = 0; step < kSteps; ++step) {
                std::ranges::generate(ids, [&] { return random() % model->decoder.vocabulary(); });
                model->decoder.forward(compute, spans, RowMode::Few);
              }
            };
            return Prepared{run, kSteps * batch};
          }};
}

}  // namespace

std::vector<Workload> model_phases(const ModelOptions& options) {
  const auto model =
      std::make_shared<models::Model>(models::load_model(options.name, {options.projector}));
  std::vector<Workload> phases;
  if (model->vision != nullptr) {
    if (!options.image.empty()) phases.push_back(read_image(model, options.image));
    phases.push_back(encode_view(model));
  }
  for (const Index tokens : options.prompt_tokens)
    phases.push_back(prefill(model, tokens, options.cache_format));
  for (const Index context : options.contexts) {
    for (const Index batch : options.batches) {
      phases.push_back(decode(model, context, batch, options.cache_format));
    }
  }
  return phases;
}

std::vector<MatrixShape> matrix_shapes(const loaders::Checkpoint& checkpoint) {
  std::vector<MatrixShape> shapes;
  for (const loaders::Tensor& tensor : checkpoint.tensors()) {
    if (tensor.shape.size() != 2 || tensor.format == kernels::WeightFormat::Split) continue;
    const MatrixShape shape{tensor.format, tensor.shape[0], tensor.shape[1]};
    if (std::ranges::find(shapes, shape) == shapes.end()) shapes.push_back(shape);
  }
  return shapes;
}

}  // namespace vlm::bench
