// Holds each answer of an SA in a settled subnet to the model's.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "scenarios/invariants/outside/sa/group_book.h"
#include "scenarios/invariants/outside/sa/report_check.h"
#include "scenarios/invariants/outside/sa/rmpp_senders.h"
#include "scenarios/invariants/outside/sa/service_book.h"
#include "scenarios/invariants/outside/sa/subscription_book.h"

namespace weft::scenarios::reference {

class SaAnswers {
 public:
  // All must outlive it. `transfers` must see each event before it does.
  SaAnswers(const Evidence& evidence, SubnetWatch& watch, RmppSenders& transfers,
            ReportCheck& reports, Verdicts& verdicts);

  void OnSettled(const SettledSubnet& subnet);
  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  // Also for a MAD that its port refuses.
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void EndStep();
  // Of the masters that are idle, if their groups have changed.
  void JudgeMulticastTables();

 private:
  // What one SA holds, in one term of its SM.
  struct Books {
    uint64_t term = 0;
    GroupBook groups;
    ServiceBook services;
    SubscriptionBook subscriptions;
    // As of the last time that its subnet settled.
    std::optional<Tally> tally;
    std::map<Guid, std::vector<PKey>> ports;
    uint32_t traps = 0;
    Time last_change_of_groups;
  };
  // The request that has arrived in this step.
  struct Asked {
    mad::EventId event;
    fabric::PortRef sa;
    mad::Mad request;
    mad::Address from;
    fabric::PortRef asker;
    Rule* rule = nullptr;
    std::optional<ModelAnswer> model;  // Nothing if silence is due.
    bool is_excused = false;
  };

  Books& BooksOf(fabric::PortRef sa);
  void OnTrap(const mad::Event& event, const mad::MadReceived& received);
  void Predict(const Question& question, Asked& asked);
  bool Judge(const mad::Event& event, const mad::Mad& response, const Asked& asked);
  void Apply(const mad::Event& event, const mad::Mad& response, const Asked& asked);
  void Doubt(fabric::PortRef sa, const mad::Mad& response);
  std::vector<ModelReport> PortNotices(const SettledSubnet& subnet, const Books& books,
                                       const std::set<Guid>& left) const;

  const Evidence& evidence_;
  SubnetWatch& watch_;
  RmppSenders& transfers_;
  ReportCheck& reports_;
  Rule refusals_;
  Rule paths_;
  Rule records_;
  Rule groups_;
  Rule services_;
  Rule subscriptions_;
  Rule multicast_tables_;
  std::map<fabric::PortRef, Books> books_;
  std::optional<Asked> asked_;
};

}  // namespace weft::scenarios::reference
