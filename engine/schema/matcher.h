#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/schema/reader.h"

namespace vlm::engine::schema {

/// Follows a JSON text byte by byte, and takes a byte only if the text can still be finished so
/// that it fits the grammar. It keeps every reading that the schema's alternatives leave open.
class Matcher {
 public:
  /// `grammar` must outlive it.
  explicit Matcher(const Grammar& grammar);

  /// Takes a byte on trial. If it returns false, nothing has changed.
  bool push(char byte);
  /// How many steps are on trial.
  Index trials() const { return std::ssize(levels_) - 1; }
  /// Takes back all but the first `count` of them.
  void keep_trials(Index count);
  /// Makes them final.
  void commit();

  bool is_whole() const;

  std::span<const Frame> readings() const {
    return std::span(readings_).subspan(levels_.back().first);
  }
  /// A trial step that drops the readings that are InText. Returns false, with no step, if that
  /// leaves none.
  bool push_outside_text();
  /// Whether these further characters of a string might lead it to repeat an item or a key. If
  /// not, its StringRule alone judges them.
  bool may_repeat_after(std::string_view characters);

 private:
  struct Level {
    std::size_t first;  ///< Of its readings.
    Reader::Mark mark;
  };
  struct Attempt {
    Frame reading;
    std::size_t size;  ///< Of its text,
    char last_byte;    ///< which ends so.
  };

  bool open_level(std::size_t first);
  bool can_avoid_repeating(const Frame& reading);

  Reader reader_;
  std::vector<Frame> readings_;  ///< Of each level in turn.
  std::vector<Level> levels_;
  std::vector<Frame> stepped_;
  std::vector<Attempt> attempts_;
  std::vector<Frame> attempted_;
};

}  // namespace vlm::engine::schema
