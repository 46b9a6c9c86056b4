#include "engine/text/jinja/printing.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "engine/text/jinja/errors.h"
#include "engine/text/unicode.h"

namespace vlm::text::jinja {
namespace {

std::string number_text(const Value& value) {
  if (value.is_integer()) return std::to_string(value.integer());
  if (!std::isfinite(value.number())) unsupported("printing a float that is not finite");
  const std::string digits = fmt::format("{}", value.number());
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

bool is_printable(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

/// Writes a backslash and a letter if `code` is one of `characters`.
bool append_short_escape(char32_t code, std::u32string_view characters, std::string_view letters,
                         std::string& out) {
  const std::size_t index = characters.find(code);
  if (index == std::u32string_view::npos) return false;
  out += {'\\', letters[index]};
  return true;
}

void append_python_string(const PromptText& text, PromptText& out) {
  const auto has = [&](char quote) { return text.view().find(quote) != PromptText::npos; };
  const bool double_quoted = has('\'') && !has('"');
  const std::string_view quote = double_quoted ? "\"" : "'";
  out.append(quote);
  out.append(text.rewritten([&](char32_t code, std::size_t, std::string& escaped) {
    if (append_short_escape(code, double_quoted ? U"\\\n\r\t" : U"\\\n\r\t'", "\\nrt'", escaped)) {
      return;
    }
    const auto number = static_cast<std::uint32_t>(code);
    if (is_printable(code)) {
      append_character(escaped, code);
    } else if (code <= 0xFF) {
      escaped = fmt::format("\\x{:02x}", number);
    } else {
      escaped =
          code <= 0xFFFF ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
    }
  }));
  out.append(quote);
}

void append_repr(const Value& value, PromptText& out) {
  if (const String* string = value.if_string(); string != nullptr && !string->is_safe) {
    append_python_string(string->text, out);
  } else if (const List* list = value.if_list(); list != nullptr && list->has_indices()) {
    const bool is_tuple = list->kind == ListKind::Tuple;
    out.append(is_tuple ? "(" : "[");
    for (const Value& item : list->items) {
      if (&item != &list->items.front()) out.append(", ");
      append_repr(item, out);
    }
    if (is_tuple && list->items.size() == 1) out.append(",");
    out.append(is_tuple ? ")" : "]");
  } else if (const Dict* dict = value.if_dict()) {
    out.append("{");
    for (const auto& entry : dict->entries) {
      if (&entry != &dict->entries.front()) out.append(", ");
      append_repr(entry.first, out);
      out.append(": ");
      append_repr(entry.second, out);
    }
    out.append("}");
  } else if (value.is<bool>()) {
    out.append(value.truthy() ? "True" : "False");
  } else if (value.is_number()) {
    out.append(number_text(value));
  } else if (value.is<None>() || value.is<Undefined>()) {
    out.append(value.is<None>() ? "None" : "Undefined");
  } else {
    unsupported("printing a function, iterator, loop or namespace");
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, PromptText& out) : style_(style), out_(out) {}

  void write(const Value& value) {
    if (value.if_string()) {
      write_string(value.text());
    } else if (const List* list = value.if_list(); list != nullptr && list->has_indices()) {
      write_all("[", list->items, "]", [&](const Value& item) { write(item); });
    } else if (const Dict* dict = value.if_dict()) {
      write_object(dict->entries);
    } else {
      out_.append(scalar_text(value));
    }
  }

 private:
  static std::string scalar_text(const Value& value) {
    if (value.is<None>()) return "null";
    if (value.is<bool>()) return value.truthy() ? "true" : "false";
    if (!value.is_number()) value.reject("something that JSON can hold");
    return number_text(value);
  }

  void write_object(std::vector<std::pair<Value, Value>> entries) {
    if (style_.sorted_keys) {
      std::ranges::stable_sort(entries, [](const auto& left, const auto& right) {
        return std::is_lt(compare(left.first, right.first));
      });
    }
    write_all("{", entries, "}", [&](const auto& entry) {
      const Value& key = entry.first;
      write_string(key.if_string() ? key.text() : PromptText(scalar_text(key)));
      out_.append(style_.key_separator);
      write(entry.second);
    });
  }

  template <class Item, class Write>
  void write_all(std::string_view open, const std::vector<Item>& items, std::string_view close,
                 const Write& write_item) {
    out_.append(open);
    ++level_;
    for (const Item& item : items) {
      if (&item != &items.front()) out_.append(style_.item_separator);
      break_line();
      write_item(item);
    }
    --level_;
    if (!items.empty()) break_line();
    out_.append(close);
  }

  void break_line() {
    if (!style_.indent) return;
    out_.append("\n");
    for (int level = 0; level < level_; ++level) out_.append(*style_.indent);
  }

  void write_string(const PromptText& text) {
    out_.append("\"");
    out_.append(text.rewritten([&](char32_t code, std::size_t, std::string& escaped) {
      if (append_short_escape(code, U"\\\"\n\r\t\b\f", "\\\"nrtbf", escaped)) return;
      const auto number = static_cast<std::uint32_t>(code);
      if (code >= ' ' && (code <= '~' || !style_.ascii_only)) {
        append_character(escaped, code);
      } else if (code <= 0xFFFF) {
        escaped = fmt::format("\\u{:04x}", number);
      } else {
        escaped = fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((number - 0x10000) >> 10),
                              0xDC00 + (number & 0x3FF));
      }
    }));
    out_.append("\"");
  }

  const JsonStyle& style_;
  PromptText& out_;
  int level_ = 0;
};

}  // namespace

PromptText to_text(const Value& value) {
  if (value.if_string()) return value.text();
  PromptText text;
  if (!value.is<Undefined>()) append_repr(value, text);
  return text;
}

PromptText to_json(const Value& value, const JsonStyle& style) {
  PromptText text;
  JsonWriter(style, text).write(value);
  return text;
}

}  // namespace vlm::text::jinja
