#include "storage/local/manifest.h"

#include "storage/local/envelope.h"

namespace dogear::storage {

uint64_t Manifest::segment_bytes() const {
  uint64_t total = 0;
  for (const SegmentInfo& segment : segments) total += segment.bytes;
  return total;
}

Manifest read_manifest(const Folder& folder) {
  FileReader file(folder.files(), folder.manifest());
  return unwrap<Manifest>(file);
}

void write_manifest(const Folder& folder, const Manifest& manifest) {
  folder.replace(folder.manifest(), [&](File& file) { file.write(0, wrap(manifest)); });
}

void remove_leftovers(const Folder& folder, const Manifest& manifest) {
  for (const uint64_t number : folder.journals()) {
    if (number < manifest.journal.file) folder.files().remove(folder.journal(number));
  }
  for (const int32_t partition : folder.partitions()) {
    if (partition >= manifest.partitions()) continue;
    const SegmentInfo& live = manifest.segments[partition];
    for (const uint64_t base_offset : folder.segments(partition)) {
      if (live.records > 0 && base_offset == live.base_offset) continue;
      folder.files().remove(folder.segment(partition, base_offset));
    }
  }
}

}  // namespace dogear::storage
