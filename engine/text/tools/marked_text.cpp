#include "engine/text/tools/marked_text.h"

#include <algorithm>

#include "engine/text/tokenizer.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

constexpr char kControlStart = '\xFF';
constexpr char kMarkupStart = '\xFE';
constexpr char kEnd = '\xFD';
/// Stands for those three in the model's own bytes, and is just as invalid.
constexpr char kStray = '\xFC';

bool is_mark(char byte) { return byte == kControlStart || byte == kMarkupStart || byte == kEnd; }

}  // namespace

void append_marked(const Tokenizer& tokenizer, TokenId token, std::string& marked) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  if (!vocabulary.contains(token) || vocabulary.kind(token) == TokenKind::Unused) return;
  if (vocabulary.is_plain(token)) {
    const auto start = std::ssize(marked);
    tokenizer.append_bytes(token, marked);
    std::replace_if(marked.begin() + start, marked.end(), is_mark, kStray);
  } else {
    marked += vocabulary.kind(token) == TokenKind::Control ? kControlStart : kMarkupStart;
    marked += vocabulary.spelling(token);
    marked += kEnd;
  }
}

std::string mark(const Tokenizer& tokenizer, std::string_view markup) {
  std::string marked;
  // Plain tokens are no guide to the text between: some tokenizers add a space to it.
  for (const TokenId token : tokenizer.encode(PromptText(markup))) {
    if (tokenizer.is_plain(token)) continue;
    const std::string_view spelling = tokenizer.vocabulary().spelling(token);
    const std::size_t at = markup.find(spelling);
    if (at == std::string_view::npos) continue;
    marked += markup.substr(0, at);
    append_marked(tokenizer, token, marked);
    markup.remove_prefix(at + spelling.size());
  }
  return marked += markup;
}

std::string unmark(std::string_view marked) {
  std::string bytes(marked);
  std::erase_if(bytes, is_mark);
  std::string text;
  decode_utf8(bytes, true, text);
  return text;
}

void append_shown(std::string_view marked, std::string& bytes) {
  bool is_hidden = false;
  for (const char byte : marked) {
    if (is_mark(byte)) {
      is_hidden = byte == kControlStart;
    } else if (!is_hidden) {
      bytes += byte;
    }
  }
}

}  // namespace vlm::text
