// Makes a call on each ID that a statement names.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "scenarios/statements/statements.h"

namespace weft::scenarios {

// The Application has its endpoint.
using IdCall = std::function<absl::Status(Application&)>;

// The statement's next word.
IdSelector ReadId(Arguments& arguments);

// What became of a statement's calls, one for each ID.
class CallOutcomes {
 public:
  // `subject` is the ID or group as the statement names it.
  CallOutcomes(std::string subject, bool is_group)
      : subject_(std::move(subject)), is_group_(is_group) {}

  void Add(absl::string_view member, const absl::Status& status);

  // An error keeps its code only if every call failed with that code, so that `fails=` speaks of a
  // whole group. Mixed outcomes give ABORTED, and no call at all gives FAILED_PRECONDITION.
  absl::Status status() const;

 private:
  const std::string subject_;
  const bool is_group_;
  uint64_t calls_ = 0;
  uint64_t failures_like_first_ = 0;
  absl::Status first_failure_;
};

// Makes the call on every ID, even after one has failed. A `*` passes over the IDs that are gone,
// but at least one must be left.
absl::Status CallEach(const IdSelector& id, const IdCall& call);
Step OnId(IdSelector id, IdCall call);

}  // namespace weft::scenarios
