// probe-weights MODEL FOLDER: writes each tensor's values to FOLDER/NAME as f32, and prints its
// name, type and shape. Warnings and errors go to standard error.

#include <fmt/core.h>

#include <fstream>
#include <functional>

#include "base/error.h"
#include "loaders/checkpoint.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

void write_values(const kernels::WeightMatrix& matrix, std::ofstream& file) {
  // In two parts, as families split fused matrices: scales must follow their rows.
  const Index split = matrix.rows / 3;
  for (const auto& part :
       {matrix.slice_rows(0, split), matrix.slice_rows(split, matrix.rows - split)}) {
    const std::vector<float> values = kernels::to_floats(part);
    file << as_text(std::as_bytes(std::span(values)));
  }
}

void probe(const Checkpoint& checkpoint, const std::filesystem::path& folder) {
  for (const std::string& warning : checkpoint.warnings()) fmt::print(stderr, "{}\n", warning);
  for (const Tensor& tensor : checkpoint.tensors()) {
    fmt::print("{} {} [{}]\n", tensor.name, tensor.type_name(),
               comma_list(tensor.shape, std::identity()));
    std::ofstream file(folder / tensor.name, std::ios::binary);
    if (tensor.shape.size() != 3) {
      write_values(tensor.matrix(), file);
      continue;
    }
    for (Index index = 0; index < tensor.shape[0]; ++index)
      write_values(tensor.matrix(index), file);
  }
}

}  // namespace
}  // namespace vlm::loaders

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  try {
    vlm::loaders::probe(vlm::loaders::Checkpoint(argv[1]), argv[2]);
    return 0;
  } catch (const vlm::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
