#include "loaders/store/gguf_choice.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "base/mapped_file.h"
#include "loaders/folder.h"
#include "loaders/gguf/reader.h"
#include "loaders/gguf/split.h"
#include "loaders/text.h"

namespace vlm::loaders {
namespace {

namespace fs = std::filesystem;

/// Best first. Those below 4 bits lose much, so they come after even the largest.
constexpr auto kModelQuants = std::to_array<std::string_view>(
    {"q4_k_m", "q4_k_s", "q4_0",  "q5_k_m",  "q5_k_s",  "q6_k",    "q8_0",
     "q4_1",   "q5_0",   "q5_1",  "q4_k_xl", "iq4_xs",  "iq4_nl",  "mxfp4_moe",
     "mxfp4",  "nvfp4",  "f16",   "bf16",    "f32",     "q3_k_xl", "q3_k_l",
     "q3_k_m", "iq3_m",  "iq3_s", "q3_k_s",  "iq3_xs",  "iq3_xxs", "q2_k_xl",
     "q2_k",   "iq2_m",  "iq2_s", "iq2_xs",  "iq2_xxs", "iq1_m",   "iq1_s"});
constexpr std::array<std::string_view, 4> kProjectorQuants{"f16", "bf16", "f32", "q8_0"};

/// A file's name in lower case, as MODEL-QUANT or MODEL.QUANT.
struct Name {
  explicit Name(const fs::path& file) : path(file) {
    const auto split = SplitName::parse(file.filename().native());
    is_later_part = split && split->number > 1;
    stem = lower_case(split ? split->stem : file.stem().native());
  }

  bool has_quant(std::string_view quant) const {
    if (!stem.ends_with(quant)) return false;
    return stem.size() == quant.size() ||
           std::string_view("-._").find(stem[stem.size() - quant.size() - 1]) != std::string::npos;
  }

  bool is_projector() const { return stem.find("mmproj") != std::string::npos; }

  fs::path path;
  std::string stem;
  bool is_later_part;
};

/// By content. A file too damaged to tell goes by its name, so that the damage can be reported.
bool is_projector(const fs::path& file) {
  try {
    return read_gguf_architecture(MappedFile(file).bytes(), file.string()) == "clip";
  } catch (const Error&) {
    return Name(file).is_projector();
  }
}

std::vector<Name> first_parts(std::span<const fs::path> files, bool projectors) {
  std::vector<Name> names;
  for (const fs::path& file : files) {
    const Name name(file);
    if (!name.is_later_part && name.is_projector() == projectors) names.push_back(name);
  }
  return names;
}

/// The index of the first of `quants` that the name has, or their count.
std::size_t rank(const Name& name, std::span<const std::string_view> quants) {
  const auto has = [&](std::string_view quant) { return name.has_quant(quant); };
  return std::ranges::find_if(quants, has) - quants.begin();
}

const Name& best_of(const std::vector<Name>& names, std::span<const std::string_view> quants) {
  return *std::ranges::min_element(names, {}, [&](const Name& name) { return rank(name, quants); });
}

std::string without_quant(const Name& name) {
  const std::size_t index = rank(name, kModelQuants);
  if (index == kModelQuants.size()) return name.stem;
  std::string model = name.stem.substr(0, name.stem.size() - kModelQuants[index].size());
  // Unsloth's mark for its mixtures of types is part of the label.
  if (model.ends_with("-ud-")) model.resize(model.size() - 3);
  return model;
}

}  // namespace

std::optional<fs::path> choose_model(std::span<const fs::path> files, std::string_view quant) {
  std::vector<Name> names = first_parts(files, /*projectors=*/false);
  const std::string wanted = lower_case(quant);
  std::erase_if(names,
                [&](const Name& name) { return !wanted.empty() && !name.has_quant(wanted); });
  if (names.empty()) return std::nullopt;

  return best_of(names, kModelQuants).path;
}

std::optional<fs::path> choose_model_in_folder(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder, ".gguf");
  std::erase_if(files, is_projector);
  const std::vector<Name> names = first_parts(files, /*projectors=*/false);
  if (names.empty()) return std::nullopt;

  const Name& best = best_of(names, kModelQuants);
  const std::string model = without_quant(best);
  for (const Name& name : names) {
    // A label that is not in the list cannot be cut off, so only the start is compared.
    const bool labelled = without_quant(name) != name.stem;
    if (labelled ? without_quant(name) == model : name.stem.starts_with(model)) continue;
    fail(ErrorCode::InvalidArgument, "there are several models, such as {} and {}; name one file",
         best.path.string(), name.path.string());
  }
  return best.path;
}

std::optional<fs::path> choose_projector(std::span<const fs::path> files) {
  const std::vector<Name> names = first_parts(files, /*projectors=*/true);
  if (names.empty()) return std::nullopt;
  return best_of(names, kProjectorQuants).path;
}

std::vector<fs::path> projectors_beside(const fs::path& model) {
  std::vector<fs::path> files = list_folder(model.parent_path(), ".gguf");
  std::erase_if(
      files, [](const fs::path& file) { return Name(file).is_later_part || !is_projector(file); });
  return files;
}

}  // namespace vlm::loaders
