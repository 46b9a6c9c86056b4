#include "engine/cache.h"

#include <algorithm>
#include <new>
#include <utility>

namespace vlm::engine {

Index Cache::Prefix::rows_for(const Transcript& wanted, Index most) const {
  const Index rows = std::min(shared_rows(transcript, wanted), most);
  return sequence.is_recurrent() && rows < sequence.length() ? 0 : rows;
}

Embeddings Cache::find_image(const ImageKey& key) {
  const std::scoped_lock lock(mutex_);
  const auto entry = locate_image(key);
  if (entry == entries_.end()) return nullptr;
  touch(entry);
  return std::get<Image>(*entry).embeddings;
}

void Cache::store_image(const ImageKey& key, const Embeddings& embeddings) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    if (locate_image(key) == entries_.end() && insert(Image{key, embeddings})) evict();
  } catch (const std::bad_alloc&) {
    erase_all();
  }
}

std::optional<models::Sequence> Cache::find_prefix(const Transcript& transcript, Index known_rows) {
  const std::scoped_lock lock(mutex_);
  auto best = entries_.end();
  Index best_rows = known_rows;
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const auto* prefix = std::get_if<Prefix>(&*entry);
    if (prefix == nullptr) continue;
    Index rows = prefix->rows_for(transcript, transcript.prompt_length() - 1);
    const models::DraftContext* context = prefix->sequence.draft_context();
    if (context != nullptr && context->looks_ahead(rows)) {
      rows = std::min(rows, shared_rows(prefix->transcript, transcript) - 1);
    }
    if (rows > best_rows) {
      best = entry;
      best_rows = rows;
    }
  }
  if (best == entries_.end()) return std::nullopt;
  touch(best);
  return std::get<Prefix>(*best).sequence.fork(best_rows);
}

Index Cache::longest_match(const Transcript& transcript) const {
  const std::scoped_lock lock(mutex_);
  Index rows = 0;
  for (const Entry& entry : entries_) {
    if (const auto* prefix = std::get_if<Prefix>(&entry)) {
      rows = std::max(rows, shared_rows(prefix->transcript, transcript));
    }
  }
  return rows;
}

void Cache::store_prefix(const Transcript& transcript, const models::Sequence& sequence) noexcept {
  const Index rows = sequence.length();
  if (rows == 0) return;
  const std::scoped_lock lock(mutex_);
  try {
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      const auto* prefix = std::get_if<Prefix>(&*entry);
      if (prefix != nullptr && prefix->rows_for(transcript, rows) == rows) {
        touch(entry);
        return;
      }
    }
    if (!insert(Prefix{transcript.prefix(rows), sequence.fork(rows)})) return;
    const Prefix& added = std::get<Prefix>(entries_.front());
    for (auto entry = std::next(entries_.begin()); entry != entries_.end();) {
      const auto* prefix = std::get_if<Prefix>(&*entry);
      const bool superseded = prefix != nullptr && added.rows_for(prefix->transcript, rows) ==
                                                       prefix->transcript.length();
      entry = superseded ? erase(entry) : std::next(entry);
    }
    evict();
  } catch (const std::bad_alloc&) {
    erase_all();
  }
}

Index Cache::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

void Cache::clear() noexcept {
  const std::scoped_lock lock(mutex_);
  erase_all();
}

void Cache::visit_blocks(const Entry& entry, models::BlockVisitor visit) {
  if (const auto* prefix = std::get_if<Prefix>(&entry)) {
    constexpr Index kRowBytes = sizeof(TokenId) + sizeof(kernels::RowMode);
    visit(prefix, prefix->transcript.length() * kRowBytes);
    prefix->sequence.visit_blocks(visit);
  } else {
    const Buffer<float>& values = *std::get<Image>(entry).embeddings;
    visit(&values, values.size() * Index{sizeof(float)});
  }
}

Cache::Entries::iterator Cache::locate_image(const ImageKey& key) {
  return std::ranges::find_if(entries_, [&](const Entry& entry) {
    const auto* image = std::get_if<Image>(&entry);
    return image != nullptr && image->key == key;
  });
}

void Cache::touch(Entries::iterator entry) { entries_.splice(entries_.begin(), entries_, entry); }

/// Refuses an entry that would push out all the others and then itself.
bool Cache::insert(Entry entry) {
  Index own_bytes = 0;
  visit_blocks(entry, [&](const void* /*identity*/, Index bytes) { own_bytes += bytes; });
  if (own_bytes > byte_limit_) return false;
  entries_.push_front(std::move(entry));
  visit_blocks(entries_.front(), [&](const void* identity, Index bytes) {
    if (++holders_[identity] == 1) bytes_ += bytes;
  });
  return true;
}

Cache::Entries::iterator Cache::erase(Entries::iterator entry) {
  visit_blocks(*entry, [&](const void* identity, Index bytes) {
    if (--holders_[identity] > 0) return;
    holders_.erase(identity);
    bytes_ -= bytes;
  });
  return entries_.erase(entry);
}

void Cache::evict() {
  while (bytes_ > byte_limit_) erase(std::prev(entries_.end()));
}

void Cache::erase_all() noexcept {
  entries_.clear();
  holders_.clear();
  bytes_ = 0;
}

}  // namespace vlm::engine
