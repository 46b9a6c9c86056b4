#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/added_tokens.h"
#include "engine/text/alphabet.h"
#include "engine/text/merges.h"
#include "engine/text/normalizer.h"
#include "engine/text/prompt_text.h"
#include "engine/text/splitter.h"
#include "engine/text/vocabulary.h"

namespace vlm::text {

/// Which stretches of text between added tokens are made to start with a space.
enum class LeadingSpace { None, First, All };

/// A byte-pair tokenizer, whatever file it came from.
struct TokenizerDefinition {
  Alphabet alphabet = Alphabet::Bytes;
  Vocabulary vocabulary;
  MergeTable merges;
  std::vector<AddedToken> added_tokens;
  Normalizer normalizer;
  LeadingSpace leading_space = LeadingSpace::None;
  std::vector<Splitter> splitters;  ///< Each cuts the words of the one before.
  bool looks_up_whole_words = false;
  /// Stands for a byte that has no token. Without it such a byte is dropped, as its makers do.
  std::optional<TokenId> unknown_token;
  bool decoding_drops_first_space = false;
  /// What its makers put before a text that has no chat template. encode() never adds it.
  std::optional<TokenId> first_token;

  /// These change a token of the vocabulary. Call them before the merges are built.
  void add_token(const AddedToken& token, bool is_control);
  void make_control(TokenId id);
};

/// Gives the ids of Hugging Face's `tokenizers` library. Any number of threads may use one at once.
class Tokenizer {
 public:
  explicit Tokenizer(TokenizerDefinition definition);

  Index size() const { return definition_.vocabulary.size(); }
  /// The token with exactly this spelling, such as "<image>".
  std::optional<TokenId> find(std::string_view spelling) const {
    return definition_.vocabulary.find(spelling);
  }

  const Vocabulary& vocabulary() const { return definition_.vocabulary; }

  /// Whether a user's text may become this token, which must be in the vocabulary.
  bool is_plain(TokenId token) const { return definition_.vocabulary.is_plain(token); }

  /// Reads control and markup tokens only where no user wrote any of their bytes.
  std::vector<TokenId> encode(const PromptText& text) const;

  std::optional<TokenId> first_token() const { return definition_.first_token; }

  /// Appends the token's bytes, which need not be whole characters. Control tokens have none.
  void append_bytes(TokenId token, std::string& bytes) const;
  /// The same, but a control token gives its spelling.
  void append_written(TokenId token, std::string& bytes) const;
  bool decoding_drops_first_space() const { return definition_.decoding_drops_first_space; }

 private:
  void encode_plain(const PromptText& text, bool is_first, std::vector<TokenId>& tokens) const;
  std::optional<TokenId> find_whole(std::string_view word) const;
  void push_symbols(std::string_view word, Merger& merger) const;

  TokenizerDefinition definition_;
  AddedTokenMatcher before_normalizing_;
  AddedTokenMatcher after_normalizing_;
  std::array<std::optional<TokenId>, 256> byte_tokens_;
};

}  // namespace vlm::text
