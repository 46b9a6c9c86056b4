// probe-views MODEL IMAGE OUTPUT [DOWNSAMPLE]: writes the RGB bytes of its views, end to end.

#include <fstream>
#include <iostream>

#include "base/mapped_file.h"
#include "loaders/image/decode.h"
#include "models/model.h"

int main(int argc, char** argv) try {
  using namespace vlm;
  if (argc < 4) throw std::invalid_argument("usage: probe-views MODEL IMAGE OUTPUT [DOWNSAMPLE]");
  models::ImageOptions options;
  if (argc > 4) options.downsample = std::stoi(argv[4]);
  const models::Model model = models::load_model(argv[1]);
  if (!model.vision) throw std::invalid_argument(model.why_no_vision);
  const loaders::Image image = loaders::decode_image(MappedFile(argv[2]).bytes());
  const models::ImagePlan plan = model.vision->plan(image.width(), image.height(), options, 0);

  std::ofstream output(argv[3], std::ios::binary);
  for (const loaders::Image& view : model.vision->cut(image, plan)) {
    const auto pixels = view.pixels();
    output.write(reinterpret_cast<const char*>(pixels.data), pixels.rows * pixels.cols);
  }
  return output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
