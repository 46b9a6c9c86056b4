#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/schema/grammar.h"

namespace vlm::engine::schema {

enum class Phase : std::uint8_t {
  Unbegun,
  InScalar,     ///< In a number or a literal.
  InText,       ///< In a string, between characters.
  InCharacter,  ///< In a string, within an escape or a character of several bytes.
  Opened,
  InKey,  ///< In the key of a property that the schema names.
  AfterKey,
  AfterColon,
  AfterMember,
  AfterComma,
  Whole,  ///< Though a number or a literal may still go on.
};

/// A value under way. With the frames around it, it is one reading of the text.
struct Frame {
  static constexpr std::int32_t kNone = -1;

  const Shape* shape = nullptr;  ///< Null for the text as a whole.
  std::int32_t parent = kNone;
  std::int32_t start = 0;          ///< Where it begins in the text.
  std::int32_t part_start = 0;     ///< Where the character or key under way begins.
  std::int32_t count = 0;          ///< Of its members.
  std::int32_t next_property = 0;  ///< The first that may still be written.
  ValueId due = Grammar::kRoot;    ///< The value that the latest key calls for.
  std::int32_t latest = kNone;     ///< Of its members that must not repeat.
  StringRule::Cursor cursor;
  std::int16_t spaces = 0;  ///< Bytes of white space just read.
  std::int8_t room = kDeepestAnswer;
  Phase phase = Phase::Unbegun;
  bool is_canonical = false;
};

/// JSON's syntax under a grammar: moves one reading past one byte. It holds the text, and the outer
/// frames, which readings share and never change.
class Reader {
 public:
  struct Mark {
    std::size_t text;
    std::size_t parents;
    std::size_t members;
  };

  explicit Reader(const Grammar& grammar);

  void append(char byte) {
    text_ += byte;
    resumed_.clear();
  }
  char last_byte() const { return text_.back(); }
  void cut_text(std::size_t size) { text_.resize(size); }
  Mark mark() const { return {text_.size(), parents_.size(), members_.size()}; }
  void rewind(const Mark& mark);

  /// Adds to `next` each reading that the last byte makes of this one. All of them can be finished,
  /// unless they may_repeat().
  void step(const Frame& reading, std::vector<Frame>& next);

  bool is_whole(const Frame& reading) const;
  /// Whether it might have no way left but to repeat an item of a set, or a key.
  bool may_repeat(const Frame& reading) const;

 private:
  /// An item or key that must not come again. Those of one array or object form a list.
  struct Member {
    std::int32_t start;
    std::int32_t size;
    std::int32_t earlier;
  };

  std::string_view text_from(std::int32_t start) const {
    return std::string_view(text_).substr(start);
  }
  std::int32_t position() const { return static_cast<std::int32_t>(text_.size()) - 1; }
  bool begins_earlier_member(const Frame& parent, std::string_view text, bool must_equal) const;

  void resume_parent(const Frame& child, std::vector<Frame>& next);
  void begin_value(ValueId id, Frame parent, Phase afterward, std::vector<Frame>& next);
  void read(Frame frame, std::vector<Frame>& next);
  Verdict read_literal(const Frame& frame, const Literals& literals) const;
  bool read_string(Frame& frame, const StringRule& rule) const;
  bool read_space(Frame& frame) const;
  void read_container(Frame frame, std::vector<Frame>& next);
  void begin_member(Frame frame, std::vector<Frame>& next);
  bool may_close(const Frame& frame) const;
  bool may_grow(const Frame& frame) const;
  Index next_writable(const Frame& frame, Index from) const;
  bool takes_other_key(const Frame& frame) const;

  const Grammar& grammar_;
  std::string text_;
  std::vector<Frame> parents_;
  std::vector<Member> members_;
  std::vector<std::int32_t> resumed_;  ///< The parents that have gone on at this byte.
};

}  // namespace vlm::engine::schema
