// The queues that the rxe provider and its kernel share, in a file that both map.
#pragma once

#include <netinet/in.h>  // It must come before the kernel's headers.
#include <rdma/rdma_user_rxe.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "mad/umad/descriptor.h"

namespace weft::programs {

class RingFile;

// We are either its producer or its consumer. The program may write anything into it at any time,
// so we keep our own index and the ring's shape to ourselves, and copy an entry before we parse it.
class Ring {
 public:
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Where the program maps it.
  const mminfo& place() const { return place_; }
  uint32_t capacity() const { return mask_; }

  // For the producer.

  // How many entries the program has yet to take.
  uint32_t unconsumed() const;
  // False if it is full.
  bool Push(absl::string_view entry);

  // For the consumer.

  // How many entries there are past those that were read.
  uint32_t unread() const;
  // The next entry. It keeps its place until it is released.
  std::string Read();
  // Frees the places of the oldest `count` entries that were read.
  void Release(uint32_t count);
  // Drops all entries, read or not.
  void Clear();

  // Moves what the program has not consumed, or we have not read, to a new ring that has room.
  void MoveUnconsumedTo(Ring& other) const;
  void MoveUnreadTo(Ring& other);

 private:
  friend class RingFile;

  Ring(RingFile& file, mminfo place, rxe_queue_buf* header, uint32_t mask, uint32_t entry_size)
      : file_(file), place_(place), header_(header), mask_(mask), entry_size_(entry_size) {}

  char* At(uint32_t index) const;

  RingFile& file_;
  const mminfo place_;
  rxe_queue_buf* const header_;
  const uint32_t mask_;
  const uint32_t entry_size_;
  uint32_t next_ = 0;  // The entry that we write or read next.
  uint32_t held_ = 0;  // Entries that are read and not released.
};

// It is the program's /dev/infiniband/uverbsN; see QpFlags in protocol.h for how it begins.
class RingFile {
 public:
  // Sets `theirs`. Null, with errno set, if it cannot be made. `mapped_rings` counts the rings of
  // all files, and must outlive it.
  static std::unique_ptr<RingFile> Create(size_t& mapped_rings, umad::Descriptor& theirs);

  // A ring for at least `count` entries of at least `size` bytes, which must not outlive the file.
  // Null if there is no room.
  std::unique_ptr<Ring> NewRing(uint32_t count, uint32_t size);

  // Both change the flags of the QP that has `handle`. What the program has posted without seeing
  // the change is in the rings afterwards.
  void ShowState(uint32_t handle, uint8_t state) const;
  void ClearDoorbell(uint32_t handle) const;

 private:
  friend class Ring;

  RingFile(size_t& mapped_rings, umad::Descriptor file);

  void SetFlag(uint32_t handle, size_t offset, uint8_t value) const;

  size_t& mapped_rings_;
  const umad::Descriptor file_;
  uint64_t end_;
};

}  // namespace weft::programs
