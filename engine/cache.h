#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <variant>

#include "base/memory.h"
#include "engine/transcript.h"
#include "models/layers/sequence.h"

namespace vlm::engine {

/// A row of the decoder's width for each of an image's placeholders.
using Embeddings = std::shared_ptr<const Buffer<float>>;

/// Image embeddings and prompt prefixes under one byte limit. The least recently used goes first.
/// Any thread may call it. Storing is a favour: without the memory for it, nothing is stored.
class Cache {
 public:
  explicit Cache(Index byte_limit) : byte_limit_(byte_limit) {}

  /// Null if the image is not here.
  Embeddings find_image(const ImageKey& key);
  void store_image(const ImageKey& key, const Embeddings& embeddings) noexcept;

  /// The longest known start of the prompt, if it has more than `known_rows`. It never includes
  /// the last row, which has to run for its logits. A recurrent sequence serves only whole.
  std::optional<models::Sequence> find_prefix(const Transcript& transcript, Index known_rows);
  /// The most leading rows that any prefix has in common with `transcript`, of use or not.
  Index longest_match(const Transcript& transcript) const;
  /// `sequence` holds the first rows of `transcript`.
  void store_prefix(const Transcript& transcript, const models::Sequence& sequence) noexcept;

  bool is_on() const { return byte_limit_ > 0; }
  /// Memory that several prefixes share counts once.
  Index bytes() const;
  void clear() noexcept;

 private:
  struct Image {
    ImageKey key;
    Embeddings embeddings;
  };
  struct Prefix {
    Transcript transcript;
    models::Sequence sequence;

    /// How many of the first `most` rows of `wanted` can be had from it.
    Index rows_for(const Transcript& wanted, Index most) const;
  };
  using Entry = std::variant<Image, Prefix>;
  using Entries = std::list<Entry>;

  static void visit_blocks(const Entry& entry, models::BlockVisitor visit);
  Entries::iterator locate_image(const ImageKey& key);
  void touch(Entries::iterator entry);
  bool insert(Entry entry);
  Entries::iterator erase(Entries::iterator entry);
  void evict();
  void erase_all() noexcept;

  const Index byte_limit_;
  mutable std::mutex mutex_;
  Entries entries_;                                 ///< The most recently used is first.
  std::unordered_map<const void*, Index> holders_;  ///< How many entries hold each block.
  Index bytes_ = 0;
};

}  // namespace vlm::engine
