#include "bench/suite.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "bench/kernel_workloads.h"
#include "bench/mixer_workloads.h"
#include "bench/model_workloads.h"
#include "loaders/store/location.h"
#include "loaders/text.h"

namespace vlm::bench {
namespace {

using kernels::Arithmetic;
using kernels::CacheFormat;
using kernels::WeightFormat;
using synthetic::Storage;

constexpr Index kViewPatches = 1024;
constexpr std::array kTowerShapes{MatrixShape{WeightFormat::F16, 1152, 1152},
                                  MatrixShape{WeightFormat::F16, 4304, 1152},
                                  MatrixShape{WeightFormat::F16, 1152, 4304}};

MatrixShape parse_shape(const std::string& text, std::string_view format_name) {
  const std::vector storages = Storage::all();
  const auto storage = std::ranges::find(storages, format_name, &Storage::name);
  if (storage == storages.end()) {
    fail(ErrorCode::InvalidArgument, "there is no weight format named {}; the names are {}",
         format_name, loaders::comma_list(storages, [](Storage each) { return each.name(); }));
  }
  MatrixShape shape{*storage};
  char separator = 0;
  std::istringstream stream(text);
  if (!(stream >> shape.outputs >> separator >> shape.depth) || separator != 'x' || !stream.eof() ||
      shape.outputs < 1 || shape.depth < 1) {
    fail(ErrorCode::InvalidArgument, "the shape '{}' is not OUTPUTSxDEPTH, such as 18944x3584",
         text);
  }
  return shape;
}

std::vector<MatrixShape> chosen_shapes(const SuiteOptions& options) {
  if (!options.model.empty()) {
    return matrix_shapes(loaders::Checkpoint(loaders::locate_model(options.model).model));
  }
  std::vector<std::string> formats = options.formats;
  if (formats.empty()) {
    for (const Storage& storage : Storage::all()) formats.emplace_back(storage.name());
  }
  std::vector<MatrixShape> shapes;
  for (const std::string& text :
       options.shapes.empty() ? std::vector<std::string>{"18944x3584"} : options.shapes) {
    for (const std::string& format : formats) {
      const MatrixShape shape = parse_shape(text, format);
      if (shape.depth % shape.storage.block_weights() == 0) shapes.push_back(shape);
    }
  }
  return shapes;
}

/// The products that depend on a shape but not on its format.
void add_packed(std::vector<Workload>& suite, MatrixShape shape, Index rows) {
  const Workload baseline = eigen_product(shape, rows);
  if (std::ranges::count(suite, baseline.name, &Workload::name) > 0) return;
  suite.push_back(baseline);
  if (rows < kernels::kManyRows) return;
  for (const Arithmetic arithmetic : {Arithmetic::F32, Arithmetic::Bf16, Arithmetic::Int8}) {
    suite.push_back(packed_product(shape, rows, arithmetic));
  }
}

}  // namespace

std::vector<Workload> kernel_suite(const SuiteOptions& options) {
  std::vector<Workload> suite;
  for (const MatrixShape& shape : chosen_shapes(options)) {
    for (const Index rows : options.rows) {
      add_packed(suite, shape, rows);
      suite.push_back(stored_product(shape, rows));
    }
  }
  if (!options.model.empty() || !options.shapes.empty()) return suite;

  for (const MatrixShape& shape : kTowerShapes) add_packed(suite, shape, kViewPatches);
  for (const Arithmetic scores : {Arithmetic::Bf16, Arithmetic::Int8}) {
    suite.push_back(view_attention(kViewPatches, 16, 72, scores));
    suite.push_back(view_attention(kViewPatches, 12, 64, scores));
  }
  for (const CacheFormat format :
       {CacheFormat::F16, CacheFormat::Int8, CacheFormat::Int8Hadamard}) {
    suite.push_back(cached_attention(16000, 1, format));
    suite.push_back(cached_attention(2000, 256, format));
  }
  std::ranges::move(mixer_kernels(), std::back_inserter(suite));
  std::ranges::move(small_kernels(), std::back_inserter(suite));
  return suite;
}

std::vector<Workload> tuning_suite() {
  return {stored_product({WeightFormat::Q4_0, 18944, 3584}, 1),
          stored_product({WeightFormat::Q8_0, 1536, 576}, 1),
          packed_product(kTowerShapes[1], kViewPatches, Arithmetic::Int8),
          packed_product(kTowerShapes[2], kViewPatches, Arithmetic::Int8),
          view_attention(kViewPatches, 16, 72, Arithmetic::Int8),
          cached_attention(2000, 256, CacheFormat::F16)};
}

}  // namespace vlm::bench
