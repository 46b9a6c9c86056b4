// probe-tower SIGLIP_FOLDER IMAGE exact|fast OUTPUT: writes the last hidden state as floats.
// The image has the tower's own size.

#include <fstream>
#include <iostream>

#include "base/mapped_file.h"
#include "loaders/image/decode.h"
#include "models/common/siglip.h"

int main(int argc, char** argv) try {
  using namespace vlm;
  if (argc != 5) throw std::invalid_argument("usage: probe-tower FOLDER IMAGE exact|fast OUTPUT");
  const loaders::Checkpoint checkpoint(argv[1]);
  const auto vision = checkpoint.metadata().get<loaders::Metadata>("vision_config");
  models::Binder tensors(checkpoint);
  const models::SiglipWeights weights =
      models::bind_siglip(tensors, models::read_siglip_config(vision, "vision_model", 12), {});
  const loaders::Image image = loaders::decode_image(MappedFile(argv[2]).bytes());

  const bool exact = std::string_view(argv[3]) == "exact";
  kernels::Compute compute(0, exact ? kernels::Precision::Exact : kernels::Precision::Fast);
  std::ofstream output(argv[4], std::ios::binary);
  compute.run([&] {
    models::SiglipTower tower(compute, weights);
    const Index side = models::position_side(weights);
    const ConstRows rows = tower.encode(compute, image.pixels(), {side, side});
    for (Index row = 0; row < rows.rows; ++row) {
      output.write(reinterpret_cast<const char*>(rows.row(row)), rows.cols * sizeof(float));
    }
  });
  return output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
