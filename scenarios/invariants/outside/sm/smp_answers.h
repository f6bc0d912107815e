// What an SM answers to the SMPs that reach it: each trap is repressed, SMInfo is true and hidden
// from those who lack the M_Key, and a Set of SMInfo has just its documented effect.
#pragma once

#include <map>
#include <optional>

#include "scenarios/invariants/outside/sm/subnet_watch.h"

namespace weft::scenarios::reference {

class SmpAnswers {
 public:
  // All three must outlive it.
  SmpAnswers(const Evidence& evidence, const SubnetWatch& watch, Verdicts& verdicts)
      : evidence_(evidence),
        watch_(watch),
        represses_(verdicts, "sm_represses_traps"),
        sm_info_(verdicts, "sm_answers_sm_info") {}

  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  // Also for an SMP that its port refuses.
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  // The SM there has had an answer to one of its SMPs.
  void NoteActivity(fabric::PortRef port) { ++activity_[port].smps; }
  void EndStep();

 private:
  // An SMP that has arrived in this step.
  struct Owed {
    mad::EventId event;
    fabric::PortRef port;
    Tid tid;
    bool is_trap = false;
    MKey m_key;
    // Of SMInfo. With no status, silence is owed.
    std::optional<uint16_t> status;
    mad::SmInfo info;
  };

  // Of one SM, since it last showed its ActCount.
  struct Activity {
    uint64_t claim = 0;
    uint32_t count = 0;
    int64_t smps = 0;
  };

  void JudgeActCount(const mad::Event& event, fabric::PortRef port, uint32_t count);
  void ExpectSmInfo(const mad::Mad& request, const SubnetOrders& orders, Owed& owed) const;

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  Rule represses_;
  Rule sm_info_;
  std::optional<Owed> owed_;
  std::map<fabric::PortRef, Activity> activity_;
};

}  // namespace weft::scenarios::reference
