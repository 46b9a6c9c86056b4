// Runs GLM's image side without a decoder. TOWER is a checkpoint's folder or a projector's GGUF.
//
// probe-glm-vision TOWER TOKEN_WIDTH plan MAX_SLICES [WIDTH HEIGHT]...
//   Prints a line for each size: those of the canvas and of the content, and the tokens.
// probe-glm-vision TOWER TOKEN_WIDTH exact|fast IMAGE OUTPUT
//   Writes the canvas's RGB bytes to OUTPUT.rgb, and the tokens as floats to OUTPUT.f32.

#include <fstream>
#include <iostream>

#include "loaders/image/decode.h"
#include "models/glm5/vision/vision.h"

namespace vlm {
namespace {

using Arguments = std::span<const std::string>;

void plan(const models::Vision& vision, Arguments arguments) {
  models::ImageOptions options;
  if (arguments[0] != "default") options.max_slices = std::stol(arguments[0]);
  for (Arguments sizes = arguments.subspan(1); sizes.size() >= 2; sizes = sizes.subspan(2)) {
    const models::ImagePlan plan =
        vision.plan(std::stol(sizes[0]), std::stol(sizes[1]), options, 0);
    const auto [canvas, tokens] = plan.views.front();
    std::cout << canvas.width << ' ' << canvas.height << ' ' << plan.scaled.width << ' '
              << plan.scaled.height << ' ' << tokens << '\n';
  }
}

template <class T>
void write(const std::string& path, MatrixView<T> values) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(values.data), values.rows * values.cols * sizeof(T));
}

void encode(models::Vision& vision, Index width, kernels::Precision precision, Arguments paths) {
  const loaders::Image image = loaders::decode_image(MappedFile(paths[0]).bytes());
  const models::ImagePlan plan = vision.plan(image.width(), image.height(), {}, 0);
  const std::vector<loaders::Image> views = vision.cut(image, plan);
  write(paths[1] + ".rgb", views.front().pixels());

  RowBuffer buffer;
  const Rows tokens = buffer.shape(plan.views.front().tokens, width);
  kernels::Compute compute(0, precision);
  compute.run([&] { vision.encode(compute, views.front(), tokens); });
  write(paths[1] + ".f32", tokens);
}

void probe(Arguments arguments) {
  if (arguments.size() < 5) throw std::invalid_argument("too few arguments");
  const loaders::Checkpoint checkpoint(arguments[0]);
  const Index width = std::stol(arguments[1]);
  models::Binder tensors = models::Binder(checkpoint).as(models::TensorRole::Vision);
  const auto vision = models::kGlm5Vision.bind({tensors, checkpoint, width});
  tensors.finish();
  if (arguments[2] == "plan") return plan(*vision, arguments.subspan(3));
  encode(*vision, width,
         arguments[2] == "exact" ? kernels::Precision::Exact : kernels::Precision::Fast,
         arguments.subspan(3));
}

}  // namespace
}  // namespace vlm

int main(int argc, char** argv) try {
  vlm::probe(std::vector<std::string>(argv + 1, argv + argc));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
