#include "base/memory.h"

#include <sys/stat.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "base/mapped_file.h"
#include "tests/support/temporary_folder.h"

namespace vlm {
namespace {

TEST_CASE("a buffer is aligned and zero, small or large") {
  const Index size = GENERATE(1, 1000, 3 << 20);
  const Buffer<float> buffer(size);
  CHECK(buffer.size() == size);
  CHECK(reinterpret_cast<std::uintptr_t>(buffer.data()) % kCacheLine == 0);
  CHECK(std::count(buffer.data(), buffer.data() + size, 0.0F) == size);
}

TEST_CASE("a buffer that cannot grow throws, and can be used again") {
  Buffer<float> buffer(10);
  CHECK_THROWS_AS(buffer.reserve(Index{1} << 58), std::bad_alloc);
  CHECK(buffer.reserve(5)[4] == 0);
}

TEST_CASE("released pages of a mapped file can still be read") {
  const test::TemporaryFolder folder;
  const MappedFile file(folder.write("file", std::string(100'000, 'x')));
  release_mapped_pages(file.bytes().subspan(10));
  CHECK(std::ranges::count(file.bytes(), std::byte{'x'}) == 100'000);
}

TEST_CASE("what cannot be mapped is named, with the reason") {
  const test::TemporaryFolder folder;
  CHECK(MappedFile(folder.write("empty", "")).bytes().empty());
  CHECK_THROWS_WITH(MappedFile(folder.path() / "absent"), Catch::Contains("absent: No such file"));
  CHECK_THROWS_WITH(MappedFile(folder.path()), Catch::Contains("Is a directory"));
  REQUIRE(mkfifo((folder.path() / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(MappedFile(folder.path() / "pipe"), Catch::Contains("not a regular file"));
}

}  // namespace
}  // namespace vlm
