#include "engine/text/tools/call_stream.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>

#include "engine/text/output_stream.h"
#include "engine/text/tools/call_parser.h"
#include "engine/text/tools/marked_text.h"

namespace vlm::text {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

CallForm marked_form(const Tokenizer& tokenizer, CallForm form) {
  form.section_open = std::string(trim_blanks(form.section_open));
  for (std::string* tag : {&form.section_open, &form.call_open, &form.before_name, &form.after_name,
                           &form.key_open, &form.key_close, &form.value_open, &form.value_close,
                           &form.after_arguments, &form.call_close, &form.section_close}) {
    *tag = mark(tokenizer, *tag);
  }
  return form;
}

/// The first `tag` that ends past `searched`.
std::size_t find_tag(std::string_view text, std::size_t searched, std::string_view tag) {
  return tag.empty() ? kNowhere : text.find(tag, searched - std::min(searched, tag.size()));
}

}  // namespace

CallStream::CallStream(const Tokenizer& tokenizer, const CallForm& form, Toolbox toolbox,
                       std::string id_stem)
    : tokenizer_(&tokenizer),
      form_(marked_form(tokenizer, form)),
      toolbox_(std::move(toolbox)),
      id_stem_(std::move(id_stem)) {}

std::string_view CallStream::push(TokenId token, std::vector<ToolCall>& calls) {
  shown_.clear();
  searched_ = pending_.size();
  append_marked(*tokenizer_, token, pending_);
  for (bool has_changed = true; has_changed;) {
    switch (state_) {
      case State::Text: has_changed = read_text(); break;
      case State::Section: has_changed = read_section(); break;
      case State::Call: has_changed = read_call(calls); break;
    }
  }
  return shown_;
}

std::string_view CallStream::flush(bool is_cut_short, std::vector<ToolCall>& calls) {
  shown_.clear();
  const bool is_blank = trim_blanks(pending_).empty();
  if (state_ == State::Text && (call_count_ == 0 || !is_blank)) {
    show(pending_.size());
  } else if (state_ == State::Call && !is_blank && (!is_cut_short || form_.is_bare())) {
    end_call(pending_, "", calls);
  }
  enter(State::Text, pending_.size());
  return shown_;
}

bool CallStream::read_text() {
  if (form_.is_bare()) {
    // Llama 3 may put a control token before a call.
    std::string bytes;
    append_shown(pending_, bytes);
    if (has_text_ || !trim_blanks(bytes).starts_with('{')) {
      show(pending_.size());
      return false;
    }
    enter(State::Call, pending_.find('{'));
    return true;
  }

  const bool has_sections = !form_.section_open.empty();
  const std::string& opening = has_sections ? form_.section_open : form_.call_open;
  const std::size_t found = pending_.find(opening);
  const std::size_t safe = found != kNowhere ? found : start_of_partial_match(pending_, opening);
  const std::size_t words =
      std::string_view(pending_).substr(0, safe).find_last_not_of(kBlanks) + 1;
  show(words);
  if (found == kNowhere) return false;
  enter(has_sections ? State::Section : State::Call, found - words + opening.size());
  return true;
}

bool CallStream::read_section() {
  const std::size_t call = find_tag(pending_, searched_, form_.call_open);
  const std::size_t end = find_tag(pending_, searched_, form_.section_close);
  if (call < end) {
    enter(State::Call, call + form_.call_open.size());
  } else if (end != kNowhere) {
    enter(State::Text, end + form_.section_close.size());
  }
  return call != end;
}

bool CallStream::read_call(std::vector<ToolCall>& calls) {
  // The other two end a call that lacks its closing tag, so that it does not swallow the next.
  const std::size_t close = find_tag(pending_, searched_, form_.call_close);
  const std::size_t end = std::min({close, find_tag(pending_, searched_, form_.call_open),
                                    find_tag(pending_, searched_, form_.section_close)});
  if (end == kNowhere) return false;
  const std::string_view closing = end == close ? form_.call_close : std::string_view();
  end_call(std::string_view(pending_).substr(0, end), closing, calls);
  enter(form_.section_open.empty() ? State::Text : State::Section, end + closing.size());
  return true;
}

void CallStream::enter(State state, std::size_t used) {
  state_ = state;
  pending_.erase(0, used);
  searched_ = 0;
}

void CallStream::end_call(std::string_view body, std::string_view closing,
                          std::vector<ToolCall>& calls) {
  std::optional<ToolCall> call = parse_call(body, form_, toolbox_);
  // With no tags, only its name tells a call from an answer in JSON.
  if (!call || (form_.is_bare() && toolbox_.find(call->name) == nullptr)) {
    for (const std::string_view part : {std::string_view(form_.call_open), body, closing}) {
      append_shown(part, shown_);
    }
    return;
  }
  if (call->id.empty()) call->id = id_stem_ + std::to_string(call_count_);
  ++call_count_;
  calls.push_back(std::move(*call));
}

void CallStream::show(std::size_t size) {
  append_shown(std::string_view(pending_).substr(0, size), shown_);
  has_text_ = has_text_ || !trim_blanks(shown_).empty();
  pending_.erase(0, size);
}

}  // namespace vlm::text
