// How SMs must behave along the way, judged from their SMPs: whom they heed, whom they tell, and
// what they never do to a port. That the subnet comes up in the end is for convergence.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "scenarios/invariants/outside/subnet.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class SmConduct {
 public:
  // Both must outlive it.
  SmConduct(const Evidence& evidence, Verdicts& verdicts);

  void OnEvent(const mad::Event& event);
  void OnRefusal(NodeId sender, const mad::MadSent& refused);

  // Once `part` has converged: whether its master has asked every adapter to register again.
  void JudgeConverged(const Part& part, fabric::PortRef master);

 private:
  // An answer to Get(SMInfo), as the asker received it.
  struct Heard {
    mad::SmInfo info() const { return mad::MadOf(event)->payload<mad::SmInfo>(); }
    mad::Event event;
  };
  // One SM, for as long as its state stays the same.
  struct Term {
    uint64_t number = 0;
    uint32_t recablings = 0;  // Before it began.
    std::set<fabric::PortRef> asked_to_register;
    // Of a master: the first of the answers of a better SM, and how many there have been.
    std::optional<Heard> better_sm;
    int times_heard = 0;
    mad::EventId last_hearing;
    // Of a standby: its last answer from a master, the one after which it has called for a
    // handover, and a later one that calls for the same.
    std::optional<Heard> last_master;
    std::optional<Heard> outranked_master;
    std::optional<Heard> owes_call;
  };
  // Who has written to one switch.
  struct Writers {
    Time reset;
    uint64_t last_term = 0;  // 0 stands for a sender that is no SM.
    Time last_wrote;
    std::optional<Time> other_wrote;
  };

  Term* TermAt(fabric::PortRef port);
  void OnSmInfo(const mad::Event& event, fabric::PortRef port);
  void OnBetterSm(fabric::PortRef port, Term& term, const Heard& heard);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnSet(const mad::Event& event, const mad::MadSent& sent, Term* term);
  void OnLost(mad::EventId received);
  void OnActive(const mad::Event& event);
  bool WasDisturbed(NodeId node, Time since) const;

  const Evidence& evidence_;
  Rule hands_over_;
  Rule calls_for_handover_;
  Rule activates_over_tables_;
  Rule asks_to_register_;
  std::map<fabric::PortRef, Term> terms_;
  absl::flat_hash_map<NodeId, Writers> writers_;
  uint32_t recablings_ = 0;
  std::optional<Time> last_recabling_;
};

}  // namespace weft::scenarios
