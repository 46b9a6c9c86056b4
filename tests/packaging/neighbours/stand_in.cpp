// Defines what vlm also has inside it, but differently.

#include <cstddef>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "neighbour.h"

// This copy would give vlm its pictures upside down.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_GIF
#include <stb/stb_image.h>

namespace vlm {
void* allocate_aligned(std::size_t /*bytes*/) { std::abort(); }
}  // namespace vlm

bool neighbour_works(const char* picture) {
  int width = 0;
  int height = 0;
  stbi_set_flip_vertically_on_load(1);
  stbi_uc* pixels = stbi_load(picture, &width, &height, nullptr, 3);
  const bool decoded = pixels != nullptr;
  stbi_image_free(pixels);

  // These templates are in both, so the linker is offered each twice.
  const int threads = nlohmann::json::parse(R"({"threads": 2})").at("threads");
  int arrived = 0;
#pragma omp parallel num_threads(threads) reduction(+ : arrived)
  ++arrived;
  return decoded && arrived == threads;
}
