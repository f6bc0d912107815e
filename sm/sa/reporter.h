// Delivers notices as SubnAdmReport, with retries. Each port has a window and a queue of its own,
// so a subscriber that has gone silent delays nobody else.
#pragma once

#include <cstddef>
#include <deque>
#include <list>
#include <map>

#include "mad/agent.h"
#include "mad/env.h"
#include "mad/wire/common_attributes.h"

namespace weft::sm::sa {

class Reporter {
 public:
  static constexpr size_t kWindow = 16;
  static constexpr size_t kMaxWaiting = 4096;  // Beyond that, a port loses its oldest.

  // Both must outlive this. Destroying it ends all Reports, and sends nothing.
  Reporter(mad::Env& env, mad::Agent& agent) : env_(env), agent_(agent) {}

  // `response_time` is what the subscriber says that it needs to answer.
  void Send(Guid port, const mad::Address& to, Duration response_time, const mad::Notice& notice);

  void Cancel(Guid port) { outboxes_.erase(port); }

  // Reports that have not been handed to the Agent.
  size_t waiting() const;

 private:
  struct Report {
    mad::Notice notice;
    mad::Address to;
    Duration response_time;
  };
  struct Outbox {
    std::list<Handle> calls;
    std::deque<Report> waiting;
    bool has_warned = false;
  };

  void FillWindow(Guid port, Outbox& outbox);
  void WarnOnce(Guid port, Outbox& outbox, absl::string_view problem);

  mad::Env& env_;
  mad::Agent& agent_;
  std::map<Guid, Outbox> outboxes_;  // None is empty.
};

}  // namespace weft::sm::sa
