// An open /dev/infiniband/rdma_cm: the commands of Linux's rdma_ucm, and a queue of events.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "programs/kernel/device_file.h"
#include "programs/kernel/event_pipe.h"
#include "programs/kernel/ucma/cm_event.h"
#include "programs/kernel/ucma/rdma_cm.h"

namespace weft::programs {

// One command on its way through its handler.
struct CmCall {
  // Writes as much of `response` as the program has room for. Returns 0 or an errno.
  int Respond(uint64_t address, absl::string_view response) const;

  Command& command;
  absl::string_view input;  // Past the header.
  uint16_t room = 0;
};

// The program's descriptor is a pipe that holds one byte for each event. To wait for an event, the
// preloaded library reads a byte, and only then sends the command; so polling, O_NONBLOCK, signals
// and cancellation work as they do on the kernel's file.
class CmChannel final : public DeviceFile {
 public:
  // Sets `theirs`. Null, with errno set, if it cannot be made. `places` are adapters, at least one.
  // `on_closed` must destroy the channel. `rdma_cm` and `pacer` must outlive it.
  static std::unique_ptr<CmChannel> Create(RdmaCm& rdma_cm, Pacer& pacer, std::vector<Place> places,
                                           umad::Descriptor& theirs,
                                           std::function<void(FileId)> on_closed);
  CmChannel(const CmChannel&) = delete;
  CmChannel& operator=(const CmChannel&) = delete;
  ~CmChannel() override;

  int Write(Command& command) override;
  bool Uses(NodeId node) const override;

  FileId file_id() const { return file_id_; }
  bool is_closed() const { return pipe_->is_closed(); }

  void Queue(const CmEvent& event);
  // Lets go of one of its IDs, and returns those of its events that are unread.
  std::vector<CmEvent> Release(CmId& id);

 private:
  CmChannel(RdmaCm& rdma_cm, std::vector<Place> places);

  void Adopt(CmId& id);
  std::vector<CmEvent> Withdraw(absl::FunctionRef<bool(const CmEvent&)> is_chosen);
  // Runs a handler that is about the ID which its command names.
  template <typename Input>
  int RunOnId(int (*handler)(CmId&, const Input&, const CmCall&), const CmCall& call);

  // Each returns 0 or an errno.
  int CreateId(const CmCall& call);
  int DestroyId(const CmCall& call);
  int GetEvent(const CmCall& call);
  int LeaveMulticast(const CmCall& call);
  int MigrateId(const CmCall& call);

  RdmaCm& rdma_cm_;
  const std::vector<Place> places_;
  std::unique_ptr<EventPipe> pipe_;
  FileId file_id_;
  std::set<uint32_t> ids_;  // Their handles.
  std::deque<CmEvent> events_;
};

}  // namespace weft::programs
