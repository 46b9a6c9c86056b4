#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "loaders/checkpoint.h"
#include "loaders/gguf/reader.h"
#include "loaders/json.h"
#include "loaders/safetensors/plain.h"
#include "loaders/safetensors/reader.h"
#include "loaders/text.h"
#include "tests/support/errors.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/temporary_folder.h"

namespace vlm::loaders {
namespace {

using kernels::WeightFormat;
using test::bytes_of;
using test::check_refused;
using test::GgufBuilder;
using test::TemporaryFolder;

std::span<const std::byte> as_bytes(const std::string& text) {
  return std::as_bytes(std::span(text));
}

GgufBuilder small_gguf() {
  GgufBuilder file;
  file.set("count", 7U).set("signed", -3).set("ratio", 0.5F).set("flag", true).set("name", "tiny");
  file.set("words", std::vector<std::string>{"a", "", "ccc"}).set("types", std::vector{1, 3});
  file.tensors["matrix"] = {{3, 64}, std::string(3 * 2 * 18, 'm'), 2};
  file.tensors["vector"] = {{5}, std::string(20, 'v')};
  return file;
}

std::string safetensors(const std::string& header, const std::string& data) {
  return bytes_of(header.size()) + header + data;
}

std::string one_tensor(const std::string& name, const std::string& type = "F32",
                       const std::string& shape = "1", const std::string& offsets = "0,4") {
  return safetensors(fmt::format(R"({{"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}}}})",
                                 name, type, shape, offsets),
                     "data");
}

/// Its header has an odd length, so that nothing is aligned.
std::string small_safetensors() {
  return safetensors(R"({"__metadata__":{"format":"pt"},)"
                     R"("a":{"dtype":"BF16","shape":[2,3],"data_offsets":[4,16]},)"
                     R"("empty":{"dtype":"F16","shape":[0],"data_offsets":[4,4]},)"
                     R"("scalar":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}  )",
                     "ssssaaaaaaaaaaaa");
}

std::vector<Tensor> read_tensors(const std::string& file, bool gguf) {
  if (gguf) return read_gguf(as_bytes(file), "f").tensors;
  std::vector<Tensor> tensors;
  for (const StoredTensor& stored : read_safetensors(as_bytes(file), "f").tensors) {
    tensors.push_back(plain_tensor(stored));
    tensors.back().matrix();
  }
  return tensors;
}

TEST_CASE("A GGUF's keys and tensors are read in place") {
  GgufBuilder builder = small_gguf();
  builder.version = GENERATE(2, 3);
  builder.alignment = GENERATE(32, 256);
  if (builder.alignment != 32) builder.set("general.alignment", 256U);
  const TemporaryFolder folder;
  const Checkpoint checkpoint(folder.write("no-extension", builder.bytes()));

  const Metadata& keys = checkpoint.metadata();
  CHECK(keys.get<std::int64_t>("signed") == -3);
  CHECK(keys.get<double>("count") == 7);
  CHECK(keys.get<double>("ratio") == 0.5);
  CHECK(keys.get<bool>("flag"));
  CHECK(keys.get<std::string_view>("name") == "tiny");
  CHECK(keys.get<Metadata::Strings>("words")[2] == "ccc");
  CHECK(keys.get<Metadata::Integers>("types")[1] == 3);
  CHECK_FALSE(keys.find<bool>("absent"));
  check_refused([&] { keys.get<bool>("absent"); }, ErrorCode::BadModel, {"absent", "missing"});
  check_refused([&] { keys.find<std::int64_t>("ratio"); }, ErrorCode::BadModel,
                {"no-extension", "ratio", "whole number"});

  const Tensor& matrix = *checkpoint.find_tensor("matrix");
  CHECK(matrix.format == WeightFormat::Q4_0);
  CHECK(matrix.shape == std::vector<Index>{3, 64});
  CHECK(as_text(matrix.bytes) == builder.tensors["matrix"].data);
  CHECK(as_text(checkpoint.find_tensor("vector")->bytes) == builder.tensors["vector"].data);
  CHECK(checkpoint.find_tensor("mat") == nullptr);
}

TEST_CASE("A GGUF that is wrong is refused with the reason") {
  GgufBuilder file = small_gguf();
  GgufBuilder::Tensor& matrix = file.tensors["matrix"];
  const auto refused = [&](ErrorCode code, std::initializer_list<std::string> words) {
    check_refused([&] { read_tensors(file.bytes(), true); }, code, words);
  };
  SECTION("version 1") {
    file.version = 1;
    refused(ErrorCode::Unsupported, {"version 1"});
  }
  SECTION("big-endian") {
    file.version = 3U << 24;
    refused(ErrorCode::Unsupported, {"big-endian"});
  }
  SECTION("alignment") {
    file.set("general.alignment", 0U);
    refused(ErrorCode::BadModel, {"alignment is 0"});
  }
  SECTION("empty key") {
    file.set("", 1);
    refused(ErrorCode::BadModel, {"key is empty"});
  }
  SECTION("a list longer than the file") {
    file.keys["words"] = bytes_of(9U) + bytes_of(8U) + bytes_of(Index{1} << 60);
    refused(ErrorCode::BadModel, {"incomplete"});
  }
  SECTION("a type known by name") {
    matrix.type = 15;
    refused(ErrorCode::Unsupported, {"matrix", "Q8_K"});
  }
  SECTION("a type known by number, in a tensor whose name would break the line") {
    file.tensors["two\nlines"] = {{1}, "data", 139};
    refused(ErrorCode::Unsupported, {R"(two\nlines)", "number 139"});
  }
  SECTION("shapes") {
    constexpr Index kHuge = Index{1} << 40;
    matrix.shape = GENERATE_COPY(
        values<std::vector<Index>>({{0, 64}, {-3, 64}, {kHuge, kHuge}, {4, 48}, {1, 1, 1, 3, 64}}));
    refused(ErrorCode::BadModel, {"matrix", "damaged"});
  }
  SECTION("overlapping or unaligned") {
    file.tensors["vector"].offset = GENERATE(32, 112);
    refused(ErrorCode::BadModel, {"vector", "misplaced"});
  }
  SECTION("an offset that would wrap around") {
    matrix.offset = -32;
    refused(ErrorCode::BadModel, {"matrix", "incomplete"});
  }
}

TEST_CASE("A split GGUF opens from any part, and only when it is whole") {
  const TemporaryFolder folder;
  GgufBuilder first;
  first.set("split.no", std::uint16_t{0}).set("split.count", std::uint16_t{2});
  first.set("split.tensors.count", 2).set("only-first", true);
  GgufBuilder second = small_gguf();
  second.set("split.no", std::uint16_t{1}).set("split.count", std::uint16_t{2});

  const auto path = folder.write("m-00001-of-00002.gguf", first.bytes());
  const auto open = [&] { Checkpoint{path}; };
  check_refused(open, ErrorCode::Io, {"incomplete", "m-00002-of-00002.gguf"});
  folder.write("m-00002-of-00002.gguf", first.bytes());
  check_refused(open, ErrorCode::BadModel, {"not part 2 of 2"});

  const Checkpoint whole(folder.write("m-00002-of-00002.gguf", second.bytes()));
  CHECK(whole.tensors().size() == 2);
  CHECK(whole.metadata().contains("only-first"));

  check_refused([&] { Checkpoint{folder.write("renamed.gguf", first.bytes())}; },
                ErrorCode::BadModel, {"one of 2 parts"});
  folder.write(path, first.set("split.tensors.count", 3).bytes());
  check_refused(open, ErrorCode::BadModel, {"2 tensors, not 3"});
}

TEST_CASE("Safetensors are read in place, from the folder or the file") {
  const TemporaryFolder folder;
  const auto file = folder.write("model.safetensors", small_safetensors());
  check_refused([&] { Checkpoint{file}; }, ErrorCode::Io, {"config.json"});
  folder.write("config.json", R"({"size": 4})");

  const Checkpoint checkpoint(GENERATE(true, false) ? folder.path() : file);
  const Tensor& tensor = *checkpoint.find_tensor("a");
  CHECK(checkpoint.tensors().size() == 3);
  CHECK(tensor.format == WeightFormat::BF16);
  CHECK(tensor.shape == std::vector<Index>{2, 3});
  CHECK(as_text(tensor.bytes) == "aaaaaaaaaaaa");
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.bytes.data()) % 2 == 1);
  CHECK(checkpoint.metadata().get<std::int64_t>("size") == 4);
  CHECK(checkpoint.side_metadata("config.json").contains("size"));
  CHECK_FALSE(checkpoint.side_file("tokenizer.json"));
}

TEST_CASE("Safetensors that are wrong are refused with the reason") {
  const auto refused = [](const std::string& file, ErrorCode code, const std::string& reason) {
    check_refused([&] { read_tensors(file, false); }, code, {reason});
  };
  refused(one_tensor("w", "I32"), ErrorCode::Unsupported, R"("w" has the unsupported type I32)");
  refused(one_tensor("w", "Q8_0"), ErrorCode::Unsupported, "Q8_0");
  for (const char* shape : {"2", "-1,-1", "4294967296,4294967296,1"}) {
    refused(one_tensor("w", "F32", shape), ErrorCode::BadModel, "contradicts its shape");
  }
  refused(one_tensor("w", "F32", "1", "-4,0"), ErrorCode::BadModel, "contradicts its shape");
  refused(one_tensor("w", "F16", "1", "2,4"), ErrorCode::BadModel, "misplaced");
  refused(one_tensor("w") + "more", ErrorCode::BadModel, "after its last tensor");
  refused(safetensors("{\"w\":", ""), ErrorCode::BadModel, "JSON");
}

TEST_CASE("Shards are found through the index, and only in its folder") {
  const TemporaryFolder folder;
  const auto open = [&] { return Checkpoint(folder.path()).tensors().size(); };
  const auto refused = [&](ErrorCode code, const std::string& reason) {
    check_refused([&] { open(); }, code, {reason});
  };
  folder.write("config.json", "{}");
  refused(ErrorCode::Io, "model.safetensors");

  folder.write("model.safetensors.index.json", R"({"weight_map": {"a": "one", "b": "two"}})");
  folder.write("one", one_tensor("a"));
  refused(ErrorCode::Io, "two is missing");
  folder.write("two", one_tensor("a"));
  refused(ErrorCode::BadModel, "twice");
  folder.write("two", one_tensor("b"));
  CHECK(open() == 2);

  folder.write("model.safetensors.index.json", R"({"weight_map": {"a": "../one"}})");
  refused(ErrorCode::BadModel, "not a file's name");
}

TEST_CASE("A file cut anywhere is incomplete") {
  const TemporaryFolder folder;
  folder.write("config.json", "{}");
  const std::string whole = GENERATE(small_gguf().bytes(), small_safetensors());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    check_refused([&] { Checkpoint{folder.write("cut", whole.substr(0, size))}; },
                  ErrorCode::BadModel, {"cut is incomplete"});
  }
}

TEST_CASE("A foreign file is named for what it is") {
  const auto [start, what] = GENERATE(table<std::string, std::string>({
      {"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"},
      {"<!doctype html>", "web page"},
      {"PK\3\4 archive/data.pkl", "PyTorch"},
      {"\x89PNG\r\n\x1A\n....", "picture"},
      {"Dear reader,", "not a GGUF or safetensors file"},
  }));
  const TemporaryFolder folder;
  const auto path = folder.write("model.gguf", start);
  check_refused([&] { Checkpoint{path}; }, ErrorCode::BadModel, {"model.gguf", what});
}

TEST_CASE("A mutated file is refused, or its tensors lie inside it") {
  const bool gguf = GENERATE(true, false);
  const std::string sound = gguf ? small_gguf().bytes() : small_safetensors();
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string file = sound;
    for (int edit = 0; edit <= trial % 3; ++edit) {
      // Digits keep JSON well formed, and so reach the checks behind its parser.
      file[random() % file.size()] = static_cast<char>(trial % 2 ? random() : '0' + random() % 10);
    }
    try {
      for (const Tensor& tensor : read_tensors(file, gguf)) {
        REQUIRE(tensor.bytes.data() >= as_bytes(file).data());
        REQUIRE(tensor.bytes.data() + tensor.bytes.size() <= as_bytes(file).data() + file.size());
        REQUIRE(tensor_bytes(tensor.format, tensor.shape) == std::ssize(tensor.bytes));
      }
    } catch (const Error& error) {
      REQUIRE(std::string_view(error.what()).find('\n') == std::string_view::npos);
      ++refused;
    }
  }
  CHECK(refused > 1000);
  CHECK(refused < 19900);
}

TEST_CASE("JSON is read as people save it") {
  const Metadata json = parse_json(as_bytes("\xEF\xBB\xBF{\"none\": null, \"mean\": [1, 0.5], "
                                            "\"empty\": [], \"in\": {\"id\": [2]}}\r\n"),
                                   "f");
  CHECK_FALSE(json.contains("none"));
  CHECK(json.get<Metadata::Numbers>("mean")[0] == 1);
  CHECK_FALSE(json.holds<Metadata::Integers>("mean"));
  CHECK(json.get<Metadata::Strings>("empty").empty());
  CHECK(json.get<Metadata>("in").get<Metadata::Integers>("id")[0] == 2);

  std::string deep;
  for (int level = 0; level < 100000; ++level) deep += "{\"a\":";
  deep += "1" + std::string(100000, '}');
  check_refused([&] { parse_json(as_bytes(deep), "f"); }, ErrorCode::BadModel, {"deep"});
}

}  // namespace
}  // namespace vlm::loaders
