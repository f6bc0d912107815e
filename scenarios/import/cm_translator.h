// Turns a recording's CM messages into lines. The peers' are sent as they were. Of our side's, each
// is expected; those that an application asks for get the call that does so, and the rest are left
// to the CM, which is what is being compared.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "scenarios/import/cm_fields.h"
#include "scenarios/import/script.h"

namespace weft::scenarios {

class CmTranslator {
 public:
  explicit CmTranslator(Script& script);

  // For a CM message to or from our side.
  void Translate(const ReportedMad& reported);
  void Finish();

  // What the recording shows of our side's settings, as options of `cm` and of `sm start`.
  std::string cm_settings() const;
  std::string sm_settings() const;

 private:
  using PeerId = std::pair<size_t, CommId>;
  struct Listener {
    std::string name;
    uint64_t requests = 0;
  };
  struct Connection {
    std::string id;     // As calls name it.
    std::string label;  // As references begin.
  };

  const ReportedMad* DreqThatCrosses(const ReportedMad& reported) const;
  void Send(const ReportedMad& reported);
  void PrepareForRequest(const ReportedMad& request);
  const ReportedMad* AnswerTo(const ReportedMad& request) const;
  void Expect(const ReportedMad& reported);
  // The call that makes our CM send it; nothing if it does so by itself.
  std::optional<std::string> CallFor(const ReportedMad& reported, const Connection& connection);
  bool Follows(const ReportedMad& reported, cm::Message message, size_t sender) const;

  Script& script_;
  CmFields fields_;
  std::multimap<PeerId, const ReportedMad*> answers_;  // Ours, by the ID that they are sent to.
  std::map<ServiceId, Listener> listeners_;
  std::map<CommId, Connection> connections_;  // By our side's recorded comm ID.
  std::map<const ReportedMad*, Connection> sidr_replies_;
  std::set<std::pair<cm::Message, PeerId>> sent_by_peers_;
  bool previous_is_repeat_ = false;  // Of the last message of a peer.
  std::map<std::tuple<cm::Message, CommId, Tid>, Duration> last_sent_;
  std::set<const ReportedMad*> taken_early_;
  const ReportedMad* previous_ = nullptr;
  const ReportedMad* first_req_ = nullptr;  // Of our side.
  std::optional<uint8_t> mra_on_duplicate_;
  uint64_t names_ = 0;
  uint64_t expected_ = 0;
};

}  // namespace weft::scenarios
