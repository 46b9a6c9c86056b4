#include "loaders/damage.h"

#include <array>

#include "loaders/text.h"

namespace vlm::loaders {
namespace {

struct Signature {
  std::string_view start;
  std::string_view what;
};

constexpr std::string_view kPyTorch = "a ZIP archive or a PyTorch checkpoint; convert it";
constexpr std::string_view kOldGgml = "in a GGML format that came before GGUF; download a GGUF";
constexpr std::string_view kPicture = "a picture; give pictures with --image";

constexpr std::array<Signature, 10> kSignatures{{
    {"version https://git-lfs", "a Git LFS pointer; fetch the file itself with `git lfs pull`"},
    {"<", "a web page; download the file itself, not the page that shows it"},
    {"PK\3\4", kPyTorch},
    {"\x80\2", kPyTorch},
    {"lmgg", kOldGgml},
    {"fmgg", kOldGgml},
    {"tjgg", kOldGgml},
    {"\xFF\xD8\xFF", kPicture},
    {"\x89PNG", kPicture},
    {"{", "JSON; name the folder that holds the model"},
}};

}  // namespace

void fail_incomplete(std::string_view file, std::size_t size, std::string_view part) {
  fail(ErrorCode::BadModel,
       "{} is incomplete: it ends after {} bytes, before the end of {}; download it again", file,
       size, part);
}

void fail_unsupported_type(std::string_view file, std::string_view tensor, std::string_view type) {
  fail(ErrorCode::Unsupported,
       "{}: tensor {} has the unsupported type {}; use another quantization of the model", file,
       quote(tensor), type);
}

void fail_foreign(std::string_view file, std::span<const std::byte> bytes) {
  for (const auto& [start, what] : kSignatures) {
    if (as_text(bytes).starts_with(start)) {
      fail(ErrorCode::BadModel, "{} is not a GGUF or safetensors file: it is {}", file, what);
    }
  }
  if (bytes.size() <= sizeof(std::uint64_t)) fail_incomplete(file, bytes.size(), "any header");
  fail(ErrorCode::BadModel, "{} is not a GGUF or safetensors file; name a model in either format",
       file);
}

}  // namespace vlm::loaders
