#include "engine/text/tools/elements.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/text/tools/marked_text.h"

namespace vlm::text {
namespace {

constexpr std::size_t kDeepestElement = 64;

struct Element {
  std::string key;
  std::string text;
  std::vector<Element> children;
};

class TreeBuilder {
 public:
  void add_text(std::string_view text) { open_.back().text += text; }

  void open(std::string_view key) {
    if (has_plain_close()) close_innermost();
    open_.back().text.clear();
    if (open_.size() < kDeepestElement) open_.push_back({std::string(key)});
  }

  void close(std::string_view key) {
    if (key != open_.back().key && has_plain_close()) close_innermost();
    if (std::none_of(open_.begin() + 1, open_.end(), [&](auto& open) { return open.key == key; })) {
      const std::string text = std::exchange(open_.back().text, {});
      const std::string plain_open = "<" + std::string(key) + ">";
      const std::size_t start = text.starts_with(plain_open) ? plain_open.size() : 0;
      open_.push_back({std::string(key), text.substr(start)});
    }
    while (open_.back().key != key) close_innermost();
    pop();
  }

  Element finish() {
    while (open_.size() > 1) close_innermost();
    return std::move(open_.front());
  }

 private:
  std::string plain_close() const { return "</" + open_.back().key + ">"; }
  bool has_plain_close() const {
    return open_.size() > 1 && open_.back().text.ends_with(plain_close());
  }

  /// For an element that lacks a proper closing tag.
  void close_innermost() {
    std::string& text = open_.back().text;
    if (has_plain_close()) text.resize(text.size() - plain_close().size());
    pop();
  }

  void pop() {
    Element element = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(element));
  }

  std::vector<Element> open_{1};  ///< The first holds the arguments.
};

std::string as_json(const Element& element, const ValueTypes& types);

std::string as_object(const Element& element, const ValueTypes& types) {
  std::string object = "{}";
  for (const Element& child : element.children) {
    add_member(object, child.key, as_json(child, types.of_property(child.key)));
  }
  return object;
}

std::string as_json(const Element& element, const ValueTypes& types) {
  if (element.children.empty()) {
    if (!trim_blanks(element.text).empty() || types.allows("string")) {
      return json_value(element.text, types);
    }
    if (types.allows("array")) return "[]";
    return types.allows("object") ? "{}" : json_string(element.text);
  }
  const bool has_items =
      std::ranges::all_of(element.children, [](auto& child) { return child.key == "item"; });
  if (!has_items || (types.allows("object") && !types.allows("array"))) {
    return as_object(element, types);
  }
  const ValueTypes item_types = types.of_items();
  std::string array = "[]";
  for (const Element& child : element.children) add_item(array, as_json(child, item_types));
  return array;
}

}  // namespace

std::string read_elements(std::string_view marked, std::string_view prefix,
                          const ValueTypes& types) {
  TreeBuilder tree;
  std::size_t next = marked.find(prefix);
  tree.add_text(unmark(marked.substr(0, next)));
  while (next != std::string_view::npos) {
    const std::size_t start = next + prefix.size();
    next = marked.find(prefix, start);
    const std::string piece = unmark(marked.substr(start, next - start));
    const std::size_t end = piece.find('>');
    if (!piece.starts_with('<') || end == std::string::npos) continue;
    const std::string_view tag = std::string_view(piece).substr(1, end - 1);
    if (tag.starts_with('/')) {
      tree.close(tag.substr(1));
    } else {
      tree.open(tag);
    }
    tree.add_text(std::string_view(piece).substr(end + 1));
  }
  return as_object(tree.finish(), types);
}

}  // namespace vlm::text
