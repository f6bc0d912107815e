// The frames that go to a guest's driver.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "hca_model/qp/work.h"
#include "programs/guest/driver/frames.h"
#include "programs/kernel/outbox.h"
#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/uverbs/work_entries.h"

namespace weft::programs {

class FrameWriter {
 public:
  // `pacer` and `socket` must outlive it.
  FrameWriter(Pacer& pacer, int socket) : outbox_(pacer, socket) {}

  void Write(weft_kind kind, absl::string_view body) {
    const weft_header header{kind, static_cast<uint32_t>(body.size())};
    outbox_.Write(absl::StrCat(BytesOf(header), body));
  }

  // `error` is an errno, or 0.
  void Reply(uint32_t error, uint32_t value = 0, absl::string_view answer = "") {
    Write(WEFT_REPLY, absl::StrCat(BytesOf(weft_reply{error, value}), answer));
  }

  // `sends_retired` is 0 for a receive, and only then.
  void Complete(uint32_t handle, uint32_t sends_retired, const hca_model::WorkCompletion& done) {
    Write(WEFT_COMPLETION, BytesOf(weft_completion{handle, sends_retired, done.solicited, 0,
                                                   CompletionEntry(done)}));
  }

 private:
  Outbox outbox_;
};

// The whole entries that follow the first `offset` bytes of a frame's body.
template <typename Entry>
std::vector<Entry> EntriesAfter(absl::string_view body, size_t offset) {
  if (body.size() < offset + sizeof(Entry)) return {};
  std::vector<Entry> entries((body.size() - offset) / sizeof(Entry));
  body.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry), offset);
  return entries;
}

}  // namespace weft::programs
