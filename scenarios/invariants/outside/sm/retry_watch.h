// A request that gets no answer is sent again after its timeout, neither earlier nor later, and as
// often as was documented. One of these watches one kind of request.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "scenarios/invariants/outside/evidence.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios::reference {

class RetryWatch {
 public:
  struct Terms {
    Duration shortest_wait;
    Duration longest_wait;
    int attempts = 1;
  };
  // A number that changes whenever the software on that port may have given up its requests.
  // Nothing if it may do so at any time.
  using EpochOf = std::function<std::optional<uint64_t>(fabric::PortRef)>;

  // `evidence` and `verdicts` must outlive it, and `rule` is the constant name of its rule.
  RetryWatch(const Evidence& evidence, Verdicts& verdicts, absl::string_view rule, EpochOf epoch_of)
      : evidence_(evidence), rule_(verdicts, rule), epoch_of_(std::move(epoch_of)) {}

  // Takes every event but those of SMPs' answers, which go to OnAnswer.
  void OnEvent(const mad::Event& event);
  void OnAnswer(fabric::PortRef port, const mad::Mad& answer);
  void OnRefusal(fabric::PortRef port, const mad::Mad& refused);

  // Judges a request that is sent again. False if it is not being watched.
  bool OnRepeat(const mad::Event& event, const mad::MadSent& sent);
  void Begin(const mad::Event& event, const mad::MadSent& sent, Terms terms);

  // The requests of `port` that may still await their answers.
  size_t outstanding(fabric::PortRef port) const;
  size_t size() const { return requests_.size(); }

 private:
  struct Request {
    mad::MgmtClass mgmt_class{};
    Terms terms;
    std::optional<uint64_t> epoch;
    mad::EventId last_event;
    Time last_sent;
    int attempts = 1;
    bool is_excused = false;
  };

  void JudgeOverdue(Time now);

  const Evidence& evidence_;
  Rule rule_;
  const EpochOf epoch_of_;
  std::map<std::pair<fabric::PortRef, Tid>, Request> requests_;
  Time next_look_;
};

}  // namespace weft::scenarios::reference
