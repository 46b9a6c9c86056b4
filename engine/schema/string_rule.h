#pragma once

#include <memory>
#include <string_view>

#include "engine/schema/automaton.h"
#include "engine/schema/verdict.h"

namespace vlm::engine::schema {

/// What may stand between a string's quotes. Lengths count characters.
struct StringRule {
  struct Cursor {
    Automaton::State state = Automaton::kStart;
    std::int32_t length = 0;
  };

  /// Unless it is Automaton::any(), it enforces `least` too, so that its distances hold.
  std::shared_ptr<const Automaton> automaton = Automaton::any();
  std::int32_t least = 0;
  std::int32_t most = kUnbounded;
  bool is_canonical = false;  ///< Escapes only what it must, in the shortest way.

  bool operator==(const StringRule&) const = default;

  bool is_free() const { return automaton == Automaton::any(); }
  /// Whether any character may follow any beginning.
  bool is_endless() const { return is_free() && most == kUnbounded; }
  bool is_satisfiable() const { return least <= most && can_finish({}); }

  /// Judges the bytes of one character, plain or escaped. Moves `cursor` past a whole one.
  Verdict read(Cursor& cursor, std::string_view bytes) const;
  bool may_close(Cursor cursor) const {
    return cursor.length >= least && automaton->distance(cursor.state) == 0;
  }

  /// `text` is UTF-8, with no quotes or escapes.
  bool admits(std::string_view text) const;
  /// How many strings it admits, up to `enough`.
  Index count(Index enough, Effort& effort) const;

 private:
  bool can_finish(Cursor cursor) const;
  bool allows_any(Cursor cursor, CharacterRange range) const;
  Verdict take(Cursor& cursor, char32_t code) const;
  Verdict read_utf8(Cursor& cursor, std::string_view bytes) const;
  Verdict read_escape(Cursor& cursor, std::string_view bytes) const;
  Verdict read_hexadecimal(Cursor& cursor, std::string_view digits) const;
};

}  // namespace vlm::engine::schema
