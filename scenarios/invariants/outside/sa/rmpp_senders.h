// The RMPP transfers of the SAs whose orders the run knows: each segment is well formed and sent as
// soon as the window allows, and what is not acknowledged is sent again on time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class RmppSenders {
 public:
  // All three must outlive it.
  RmppSenders(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        segments_(verdicts, "rmpp_segments"),
        resends_(verdicts, "rmpp_resends") {}

  void OnEvent(const mad::Event& event);
  void OnRefusal(const mad::Mad& refused);
  void EndStep();

  // If that event has begun a transfer, `use` gets its data once the last segment has been sent.
  void WhenAllIsSent(const mad::Event& first_segment, std::function<void(mad::ByteSpan)> use);
  // Null unless just one transfer with that TID is under way, and all of it has been sent.
  const std::vector<uint8_t>* DataOf(Tid tid) const;

  // When an SA's MAD was last changed, forged or refused, or a node paused or lost power.
  std::optional<Time> last_oddity() const { return last_oddity_; }
  // Whether an SA may be at its limit of transfers.
  bool may_be_full() const { return transfers_.size() >= 4096; }

 private:
  // The sender's port, and the receiver's LID and GID.
  using Key = std::tuple<Tid, fabric::PortRef, Lid, Gid>;
  struct Transfer {
    mad::EventId first_event;
    uint64_t claim = 0;
    Time began;
    uint32_t length = 0;  // As its first segment states it.
    uint16_t stride = 0;
    uint32_t count = 0;
    uint32_t sent = 0;
    uint32_t acknowledged = 0;
    uint32_t window_last = 1;
    Time timer_set;
    int resends = 0;
    std::vector<uint8_t> data;
    std::function<void(mad::ByteSpan)> use;
  };

  void NoteOddity(Time until);
  bool IsOdd(const Key& key, const Transfer& transfer) const;
  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnNewSegment(const mad::Event& event, const mad::Mad& segment, Transfer& transfer);
  void OnTimeout(const mad::Event& event, const mad::Mad& sent, Transfer& transfer);
  void JudgeOverdue(Time now);

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  Rule segments_;
  Rule resends_;
  std::map<Key, Transfer> transfers_;
  std::optional<Time> last_oddity_;
  Time next_look_;
  mad::EventId last_sa_mad_;
  // What has arrived in this step.
  std::optional<Key> request_;
  std::optional<Key> ack_;
};

}  // namespace weft::scenarios::reference
