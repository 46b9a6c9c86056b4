#include "engine/text/tokenizer_json.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "loaders/json_cursor.h"
#include "loaders/json_value.h"

namespace vlm::text {
namespace {

using loaders::Json;

[[noreturn]] void refuse(std::string_view what) {
  fail(ErrorCode::Unsupported, "tokenizer.json uses {}, which is not supported", what);
}

std::string_view string_of(const Json& value) { return value.get_ref<const std::string&>(); }

/// tokenizer.json, with its two large tables apart from the rest.
class Document {
 public:
  explicit Document(std::string_view source) : cursor_(source, "tokenizer.json") {
    cursor_.read_object([&](std::string_view key) {
      if (key == "model") {
        cursor_.read_object([&](std::string_view model_key) { read_model_member(model_key); });
      } else {
        settings[key] = Json::parse(cursor_.read_source());
      }
    });
  }

  Json settings = Json::object();
  Json model = Json::object();
  std::vector<std::string_view> spellings;
  std::vector<MergeRule> rules;

 private:
  void read_model_member(std::string_view key) {
    if (key == "vocab" && cursor_.peek() == '{') {
      cursor_.read_object([&](std::string_view spelling) {
        set_spelling(spellings, cursor_.read_integer(), spelling);
      });
    } else if (key == "merges") {
      cursor_.read_array([&] { rules.push_back(read_rule()); });
    } else {
      model[key] = Json::parse(cursor_.read_source());
    }
  }

  MergeRule read_rule() {
    if (cursor_.peek() == '"') return parse_merge_rule(cursor_.read_string());
    MergeRule rule;
    cursor_.read_array(
        [&] { (rule.first.empty() ? rule.first : rule.second) = cursor_.read_string(); });
    return rule;
  }

  loaders::JsonCursor cursor_;
};

/// The steps of one stage of the pipeline, which is nothing, a step, or a sequence under `key`.
std::vector<const Json*> steps_of(const Json& stage, std::string_view key) {
  std::vector<const Json*> steps;
  for (std::vector<const Json*> pending{&stage}; !pending.empty();) {
    const Json* step = pending.back();
    pending.pop_back();
    if (member_is(*step, "type", "Sequence")) {
      const Json& inner = step->at(key);
      for (auto item = inner.rbegin(); item != inner.rend(); ++item) pending.push_back(&*item);
    } else if (!step->is_null()) {
      steps.push_back(step);
    }
  }
  return steps;
}

bool replaces(const Json& step, std::string_view from, std::string_view to) {
  return member_is(step, "type", "Replace") && member_is(member(step, "pattern"), "String", from) &&
         member_is(step, "content", to);
}

void read_normalizer(const Json& step, Normalizer& normalizer) {
  const std::string_view type = string_of(step.at("type"));
  if (type == "NFC") {
    normalizer.nfc = true;
  } else if (type == "Prepend") {
    normalizer.prefix.insert(0, string_of(step.at("prepend")));
  } else if (replaces(step, " ", kSpaceMarker)) {
    normalizer.marks_spaces = true;
  } else {
    refuse(fmt::format("the normalizer {}", type));
  }
}

void set_leading_space(LeadingSpace leading_space, TokenizerDefinition& definition) {
  if (leading_space != LeadingSpace::None && !definition.splitters.empty()) {
    refuse("a leading space on each word");
  }
  definition.leading_space = leading_space;
}

void read_metaspace(const Json& step, TokenizerDefinition& definition) {
  if (string_of(step.at("replacement")) != kSpaceMarker) refuse("its own marker for spaces");
  const std::string scheme =
      step.value("add_prefix_space", true) ? step.value("prepend_scheme", "always") : "never";
  if (scheme != "never") {
    set_leading_space(scheme == "first" ? LeadingSpace::First : LeadingSpace::All, definition);
  }
  if (step.value("split", true)) definition.splitters.emplace_back("▁[^▁]*");
}

void read_pre_tokenizer(const Json& step, TokenizerDefinition& definition) {
  const std::string_view type = string_of(step.at("type"));
  if (definition.alphabet == Alphabet::Bytes) refuse(fmt::format("{} after ByteLevel", type));
  if (type == "ByteLevel") {
    definition.alphabet = Alphabet::Bytes;
    if (step.value("add_prefix_space", true)) set_leading_space(LeadingSpace::All, definition);
    if (step.value("use_regex", true)) definition.splitters.emplace_back(kGpt2Pattern);
  } else if (type == "Metaspace") {
    read_metaspace(step, definition);
  } else if (type == "Digits") {
    const bool singly = step.value("individual_digits", false);
    definition.splitters.emplace_back(std::string(kDigitPattern) + (singly ? "" : "+"));
  } else if (type == "Split") {
    const Json& pattern = member(step.at("pattern"), "Regex");
    if (pattern.is_null() || !member_is(step, "behavior", "Isolated")) {
      refuse("a Split that does not isolate the matches of a regular expression");
    }
    definition.splitters.emplace_back(string_of(pattern));
  } else {
    refuse(fmt::format("the pre-tokenizer {}", type));
  }
}

void read_decoder(const Json& step, TokenizerDefinition& definition) {
  const std::string_view type = string_of(step.at("type"));
  if (type == "Strip") {
    definition.decoding_drops_first_space = step.at("start") != 0;
  } else if (type == "Metaspace") {
    definition.decoding_drops_first_space = definition.leading_space != LeadingSpace::None;
  } else if (type != "ByteLevel" && type != "ByteFallback" && type != "Fuse" &&
             !replaces(step, kSpaceMarker, " ")) {
    refuse(fmt::format("the decoder {}", type));
  }
}

void read_pipeline(const Json& settings, TokenizerDefinition& definition) {
  definition.alphabet = Alphabet::Characters;  // Until a ByteLevel step says otherwise.
  for (const Json* step : steps_of(member(settings, "normalizer"), "normalizers")) {
    read_normalizer(*step, definition.normalizer);
  }
  for (const Json* step : steps_of(member(settings, "pre_tokenizer"), "pretokenizers")) {
    read_pre_tokenizer(*step, definition);
  }
  for (const Json* step : steps_of(member(settings, "decoder"), "decoders")) {
    read_decoder(*step, definition);
  }
}

void read_post_processor(const Json& stage, TokenizerDefinition& definition) {
  for (const Json* step : steps_of(stage, "processors")) {
    const Json& layout = member(*step, "single");
    if (layout.empty()) continue;
    const Json& first = member(member(layout.at(0), "SpecialToken"), "id");
    if (first.is_string()) definition.first_token = definition.vocabulary.find(string_of(first));
  }
}

void check_model(const Json& model) {
  if (const std::string type = model.value("type", "BPE"); type != "BPE") {
    refuse(fmt::format("the model {}", type));
  }
  for (const std::string_view key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const Json& affix = member(model, key); !affix.is_null() && !string_of(affix).empty()) {
      refuse(key);
    }
  }
}

}  // namespace

TokenizerDefinition read_tokenizer_json(std::string_view source, const TokenizerConfig& config) {
  Document document(source);
  check_model(document.model);
  if (document.spellings.empty()) fail(ErrorCode::BadModel, "tokenizer.json has no vocabulary");
  TokenizerDefinition definition;
  read_pipeline(document.settings, definition);
  if (definition.alphabet == Alphabet::Characters &&
      !document.model.value("byte_fallback", false)) {
    refuse("BPE with neither ByteLevel nor byte_fallback");
  }

  set_vocabulary(std::move(document.spellings), member(document.settings, "added_tokens"), config,
                 definition);
  definition.merges = MergeTable::from_rules(definition.vocabulary, document.rules);
  read_post_processor(member(document.settings, "post_processor"), definition);
  definition.looks_up_whole_words = document.model.value("ignore_merges", false);
  if (const Json& unknown = member(document.model, "unk_token"); unknown.is_string()) {
    definition.unknown_token = definition.vocabulary.find(string_of(unknown));
  }
  return definition;
}

}  // namespace vlm::text
