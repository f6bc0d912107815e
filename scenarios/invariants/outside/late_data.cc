#include "scenarios/invariants/outside/late_data.h"

#include "absl/strings/str_format.h"
#include "fabric/data/data_plane.h"
#include "mad/support/text.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {
namespace {

const Application* HolderOf(Applications& applications, const fabric::Incarnation& incarnation) {
  for (const Application& application : applications.all()) {
    if (application.node == incarnation.node && application.qp() != nullptr &&
        application.qpn() == incarnation.qpn) {
      return &application;
    }
  }
  return nullptr;
}

// "old (QP 0x40 of host1, created at 0.001200s)".
std::string NameIncarnation(const World& world, const fabric::Incarnation& incarnation,
                            const Application* application) {
  const std::string qp = absl::StrFormat("QP %#x of %s, created at %s", incarnation.qpn.value(),
                                         QuotedIfNeeded(world.names()[incarnation.node]),
                                         FormatTime(incarnation.created));
  return absl::StrFormat("%s (%s)", application != nullptr ? application->name : "a QP", qp);
}

}  // namespace

void LateDataChecker::EndStep() {
  const std::vector<fabric::LateData>& taken = world_.fabric().data_plane().late_data();
  for (; judged_ < taken.size(); ++judged_) {
    const fabric::LateData& late = taken[judged_];
    const fabric::Incarnation& old = late.burst.sender;
    const Application* receiver = HolderOf(applications_, late.receiver);
    const Application* sender = traffic_.PosterOf(old.node, old.qpn, late.burst.sent);
    if ((excuse_ && excuse_(receiver, sender)) || (provoked_ && provoked_(receiver, sender))) {
      no_late_data_.Excuse();
      continue;
    }
    const std::string problem = absl::StrFormat(
        "%s took data of an earlier connection, which %s sent at %s\n  %s",
        NameIncarnation(world_, late.receiver, receiver), NameIncarnation(world_, old, sender),
        FormatTime(late.burst.sent), late.burst.text());
    no_late_data_.Break(problem, mad::EventId(world_.queue().cause()));
  }
}

void LateDataChecker::EndRun() {
  if (judged_ == 0 && traffic_.has_sent()) no_late_data_.Pass();
}

}  // namespace weft::scenarios
