#include "base/direct_reader.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>

#include "base/memory.h"
#include "tests/support/temporary_folder.h"

namespace vlm {
namespace {

TEST_CASE("any part of any file is copied, within its room") {
  const test::TemporaryFolder folder;
  std::minstd_rand random(1);
  std::vector<MappedFile> files;
  for (const std::size_t size : {5'000'001, 100, 8192}) {
    std::string contents(size, 0);
    std::ranges::generate(contents, [&] { return static_cast<char>(random()); });
    files.emplace_back(folder.write(std::to_string(size), contents));
  }
  DirectReader reader(files);
  const std::span large = files[0].bytes();
  for (const std::span part : {large, large.subspan(4095, 2), large.subspan(4096, 4096),
                               large.last(3'000'000), files[1].bytes(), files[2].bytes().last(1)}) {
    const Index size = reader.room_for(part);
    const PageBlock room(size + 1);
    room.data()[size] = std::byte{77};
    DirectReader::Group group;
    const std::byte* copy = reader.start(part, room.data(), group);
    reader.wait(group);
    CHECK(std::ranges::equal(std::span(copy, part.size()), part));
    CHECK(room.data()[size] == std::byte{77});
  }

  const std::vector<std::byte> elsewhere(10);
  CHECK(reader.room_for(elsewhere) == 0);
}

}  // namespace
}  // namespace vlm
