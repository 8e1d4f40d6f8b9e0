#include "storage/replicated/image.h"

#include "storage/local/live_records.h"

namespace dogear::storage::replicated {
namespace {

constexpr size_t chunk_bytes = 64 * kibibyte;

}  // namespace

std::string fold(const Chunks& changes) {
  LiveRecords live;
  for (const auto& chunk : changes) Change::read(*chunk, [&](const Record& record) { live.apply(record); });
  Change folded;
  live.visit([&](const Record& record) { folded.add(record); });
  return std::string(folded.bytes());
}

void Image::add(std::string_view changes) {
  last_ += changes;
  if (last_.size() < chunk_bytes) return;
  last_.shrink_to_fit();
  sealed_bytes_ += last_.size();
  sealed_.push_back(std::make_shared<const std::string>(std::exchange(last_, {})));
}

void Image::replace_start(size_t position, std::string changes) {
  sealed_ = from(position);
  sealed_bytes_ = changes.size() + size() - position;
  release(last_);
  if (!changes.empty()) sealed_.insert(sealed_.begin(), std::make_shared<const std::string>(std::move(changes)));
}

Chunks Image::from(size_t position) const {
  auto first = sealed_.end();
  size_t start = sealed_bytes_;
  while (start > position) start -= (*--first)->size();
  Chunks chunks(first, sealed_.end());
  if (!last_.empty() && position < size()) chunks.push_back(std::make_shared<const std::string>(last_));
  if (start < position && !chunks.empty())
    chunks.front() = std::make_shared<const std::string>(chunks.front()->substr(position - start));
  return chunks;
}

std::string Image::bytes() const {
  std::string all;
  all.reserve(size());
  for (const auto& chunk : sealed_) all += *chunk;
  return all += last_;
}

}  // namespace dogear::storage::replicated
