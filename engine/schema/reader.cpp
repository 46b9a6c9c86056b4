#include "engine/schema/reader.h"

#include <algorithm>

namespace vlm::engine::schema {
namespace {

/// Room for an ordinary answer. A longer one doubles it now and then.
constexpr std::size_t kUsualBytes = 1 << 14;
constexpr std::size_t kUsualValues = 1 << 10;

constexpr int kMostLeadingSpace = 4;
constexpr int kWidestIndent = 4;

/// Whether the value that `parent` waits for must differ from its earlier ones. Only a key that the
/// schema does not name is a value of its own.
bool forbids_repeats(const Frame& parent) {
  if (parent.phase == Phase::AfterKey) return true;
  const auto* array = parent.shape != nullptr ? parent.shape->as<ArrayRule>() : nullptr;
  return array != nullptr && array->is_set;
}

}  // namespace

Reader::Reader(const Grammar& grammar) : grammar_(grammar) {
  text_.reserve(kUsualBytes);
  parents_.reserve(kUsualValues);
  members_.reserve(kUsualValues);
  resumed_.reserve(kUsualValues);
}

void Reader::rewind(const Mark& mark) {
  text_.resize(mark.text);
  parents_.resize(mark.parents);
  members_.resize(mark.members);
}

void Reader::step(const Frame& reading, std::vector<Frame>& next) {
  if (reading.phase == Phase::Whole) resume_parent(reading, next);
  read(reading, next);
}

bool Reader::is_whole(const Frame& reading) const {
  return reading.phase == Phase::Whole && parents_[reading.parent].shape == nullptr;
}

bool Reader::may_repeat(const Frame& reading) const {
  if (reading.phase == Phase::AfterComma) {
    const auto* array = reading.shape->as<ArrayRule>();
    const auto* object = reading.shape->as<ObjectRule>();
    const auto can_run_out = [&](ValueId id) { return !grammar_.values[id].is_endless; };
    if (array != nullptr && array->is_set && can_run_out(array->rest)) return true;
    if (object != nullptr && object->others && can_run_out(object->others->key)) return true;
  }
  if (!reading.is_canonical) return false;
  const auto* string = reading.shape->as<StringRule>();
  if (string != nullptr && string->is_endless() && reading.phase != Phase::Whole) return false;
  for (const Frame* child = &reading; child->is_canonical; child = &parents_[child->parent]) {
    const Frame& parent = parents_[child->parent];
    if (!forbids_repeats(parent)) continue;
    if (begins_earlier_member(parent, text_from(child->start), /*must_equal=*/false)) return true;
  }
  return false;
}

bool Reader::begins_earlier_member(const Frame& parent, std::string_view text,
                                   bool must_equal) const {
  const auto matches = [&](std::string_view member) {
    return must_equal ? member == text : member.starts_with(text);
  };
  for (std::int32_t i = parent.latest; i != Frame::kNone; i = members_[i].earlier) {
    if (matches(text_from(members_[i].start).substr(0, members_[i].size))) return true;
  }
  const auto* object = parent.shape->as<ObjectRule>();
  return object != nullptr && std::ranges::any_of(object->properties, matches, &Property::key);
}

/// The last byte is not the child's, which ended before it.
void Reader::resume_parent(const Frame& child, std::vector<Frame>& next) {
  Frame parent = parents_[child.parent];
  // Alternatives that read the same value become one reading again.
  if (parent.shape == nullptr || std::ranges::count(resumed_, child.parent) > 0) return;
  resumed_.push_back(child.parent);
  if (forbids_repeats(parent)) {
    const Member member{child.start, position() - child.start, parent.latest};
    const std::string_view text = text_from(member.start).substr(0, member.size);
    if (begins_earlier_member(parent, text, /*must_equal=*/true)) return;
    parent.latest = static_cast<std::int32_t>(members_.size());
    members_.push_back(member);
  }
  read_container(parent, next);
}

void Reader::begin_value(ValueId id, Frame parent, Phase afterward, std::vector<Frame>& next) {
  const Value& value = grammar_.values[id];
  const Frame child{.parent = static_cast<std::int32_t>(parents_.size()),
                    .start = position(),
                    .room = static_cast<std::int8_t>(parent.room - 1),
                    .is_canonical = value.is_canonical};
  parent.phase = afterward;
  parents_.push_back(parent);
  for (const Shape& shape : value.shapes) {
    if (shape.height > parent.room) continue;
    Frame alternative = child;
    alternative.shape = &shape;
    read(alternative, next);
  }
}

void Reader::read(Frame frame, std::vector<Frame>& next) {
  const auto read_scalar = [&](Verdict verdict) {
    frame.phase = verdict == Verdict::Whole ? Phase::Whole : Phase::InScalar;
    if (verdict != Verdict::Invalid) next.push_back(frame);
  };
  if (frame.shape == nullptr) {
    const bool is_space = last_byte() == ' ' || last_byte() == '\n';
    if (!is_space) return begin_value(Grammar::kRoot, frame, Phase::Whole, next);
    if (position() < kMostLeadingSpace) next.push_back(frame);
  } else if (const auto* string = frame.shape->as<StringRule>()) {
    if (read_string(frame, *string)) next.push_back(frame);
  } else if (const auto* literals = frame.shape->as<Literals>()) {
    read_scalar(read_literal(frame, *literals));
  } else if (const auto* number = frame.shape->as<NumberRule>()) {
    read_scalar(number->judge(text_from(frame.start)));
  } else {
    read_container(frame, next);
  }
}

Verdict Reader::read_literal(const Frame& frame, const Literals& literals) const {
  const std::string_view text = text_from(frame.start);
  const auto nearest = std::lower_bound(literals.texts.begin(), literals.texts.end(), text);
  if (nearest == literals.texts.end() || !nearest->starts_with(text)) return Verdict::Invalid;
  return nearest->size() == text.size() ? Verdict::Whole : Verdict::Partial;
}

bool Reader::read_string(Frame& frame, const StringRule& rule) const {
  if (frame.phase == Phase::Whole) return false;
  if (frame.phase == Phase::Unbegun) {
    frame.phase = Phase::InText;
    return last_byte() == '"';
  }
  if (frame.phase == Phase::InText) {
    frame.part_start = position();
    frame.phase = Phase::Whole;
    if (last_byte() == '"') return rule.may_close(frame.cursor);
  }
  const Verdict verdict = rule.read(frame.cursor, text_from(frame.part_start));
  frame.phase = verdict == Verdict::Whole ? Phase::InText : Phase::InCharacter;
  return verdict != Verdict::Invalid;
}

/// A gap is one space, or a new line and its indent: given more, a small model may never leave it.
bool Reader::read_space(Frame& frame) const {
  if (frame.is_canonical || frame.phase == Phase::AfterKey) return false;
  if (frame.phase == Phase::AfterMember && !may_close(frame)) return false;
  const int earlier = frame.spaces++;
  if (earlier == 0) return last_byte() != '\t';
  const int depth = kDeepestAnswer - frame.room;
  return text_[position() - earlier] == '\n' && last_byte() != '\n' &&
         earlier <= kWidestIndent * (depth + 1);
}

void Reader::read_container(Frame frame, std::vector<Frame>& next) {
  const auto* object = frame.shape->as<ObjectRule>();
  const char byte = last_byte();
  const auto enter = [&](Phase phase) {
    frame.phase = phase;
    next.push_back(frame);
  };
  if (frame.phase == Phase::Whole) return;
  if (frame.phase == Phase::Unbegun) {
    if (byte == (object != nullptr ? '{' : '[')) enter(Phase::Opened);
    return;
  }
  if (frame.phase == Phase::InKey) {
    const std::string& key = object->properties[frame.next_property - 1].key;
    const std::size_t offset = position() - frame.part_start;
    if (byte == key[offset]) enter(offset + 1 == key.size() ? Phase::AfterKey : Phase::InKey);
    return;
  }
  if (byte == ' ' || byte == '\n' || byte == '\t') {
    if (read_space(frame)) next.push_back(frame);
    return;
  }

  frame.spaces = 0;
  if (frame.phase == Phase::AfterKey) {
    if (byte == ':') enter(Phase::AfterColon);
  } else if (frame.phase == Phase::AfterColon) {
    begin_value(frame.due, frame, Phase::AfterMember, next);
  } else if (byte == (object != nullptr ? '}' : ']')) {
    if (frame.phase != Phase::AfterComma && may_close(frame)) enter(Phase::Whole);
  } else if (frame.phase == Phase::AfterMember) {
    if (byte == ',' && may_grow(frame)) enter(Phase::AfterComma);
  } else {
    begin_member(frame, next);
  }
}

void Reader::begin_member(Frame frame, std::vector<Frame>& next) {
  Frame grown = frame;
  ++grown.count;
  if (const auto* array = frame.shape->as<ArrayRule>()) {
    if (may_grow(frame)) begin_value(array->item(frame.count), grown, Phase::AfterMember, next);
    return;
  }
  if (last_byte() != '"') return;
  const auto& object = std::get<ObjectRule>(frame.shape->rule);
  const Index end = std::ssize(object.properties);
  grown.phase = Phase::InKey;
  grown.part_start = position();
  for (Index i = next_writable(frame, frame.next_property); i < end;
       i = next_writable(frame, i + 1)) {
    grown.next_property = static_cast<std::int32_t>(i + 1);
    grown.due = object.properties[i].value;
    next.push_back(grown);
  }
  if (!takes_other_key(frame)) return;
  grown.next_property = static_cast<std::int32_t>(end);
  grown.due = object.others->value;
  begin_value(object.others->key, grown, Phase::AfterKey, next);
}

bool Reader::may_close(const Frame& frame) const {
  if (const auto* array = frame.shape->as<ArrayRule>()) return frame.count >= array->least;
  const auto& object = std::get<ObjectRule>(frame.shape->rule);
  return frame.count >= object.least && object.owed[frame.next_property] == 0;
}

bool Reader::may_grow(const Frame& frame) const {
  if (const auto* array = frame.shape->as<ArrayRule>()) {
    return frame.count < array->most && grammar_.fits(array->item(frame.count), frame.room);
  }
  const Index end = std::ssize(frame.shape->as<ObjectRule>()->properties);
  return next_writable(frame, frame.next_property) < end || takes_other_key(frame);
}

/// The first property from `from` on that may be the object's next, or the end.
Index Reader::next_writable(const Frame& frame, Index from) const {
  const auto& object = std::get<ObjectRule>(frame.shape->rule);
  const Index end = std::ssize(object.properties);
  for (Index i = from; i < end && object.owed[i] == object.owed[frame.next_property]; ++i) {
    if (grammar_.fits(object.properties[i].value, frame.room) &&
        grammar_.can_finish(object, i + 1, frame.count + 1, frame.room)) {
      return i;
    }
  }
  return end;
}

bool Reader::takes_other_key(const Frame& frame) const {
  const auto& object = std::get<ObjectRule>(frame.shape->rule);
  return object.owed[frame.next_property] == 0 && frame.count < object.most &&
         grammar_.takes_others(object, frame.room);
}

}  // namespace vlm::engine::schema
