// The earlier changes to nodes, ports and QPs that explain a loss or a refusal.
//
// A packet for a QP that is gone is lost for "no such QP", and the fabric knows no more than that.
// A person would blame the reboot that took the QP away, or the Set that moved its LID. This class
// follows a run's events, and remembers such changes for as long as their effect lasts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "traces/analysis/statement_words.h"
#include "traces/recent_mads.h"

namespace weft::traces {

class Circumstances {
 public:
  struct Finding {
    // Earlier events that explain this one. Some may be 0.
    std::vector<mad::EventId> grounds;
    // Of a MAD's arrival that is news: what it did there, such as "takes LID 5 in place of LID 3".
    std::string effect;
    bool is_held_up = false;  // Whether the MAD has arrived at a node that is paused.
    // Whether the event's own condition may be no more than the latest of many changes there.
    bool outranks_condition = false;
  };

  struct Sm {
    absl::string_view state;
    mad::EventId last_change;
    mad::EventId end;  // Its stop, its kill, or its node's loss of power; 0 while it runs.
  };

  struct Listener {
    uint64_t comm_id = 0;
    std::optional<uint64_t> service;  // Unknown if no statement gave it, or if it has a mask.
    mad::EventId start;
    mad::EventId end;
  };

  explicit Circumstances(const std::vector<std::string>& node_names);

  // Call it for every event, in order. `recent` has the MADs up to this event.
  Finding OnEvent(const mad::Event& event, const RecentMads& recent);

  // `text` is NODE or NODE:PORT.
  std::optional<NodeId> NodeCalled(absl::string_view text) const;
  // What keeps the node from working now: it is off, paused or muted, or its port is not up.
  std::vector<mad::EventId> WhatAils(NodeId id) const;
  const std::map<NodeId, Sm>& sms() const { return sms_; }
  // The latest that has listened for `service` there, or null.
  const Listener* ListenerFor(NodeId id, ServiceId service) const;

 private:
  struct Node {
    mad::EventId last_power_off;
    mad::EventId obstacle;  // The loss of power, pause or muting that holds now.
    bool is_paused = false;
    std::map<PortNumber, mad::EventId> ports_down;  // Each fell, and is not Active again.
    std::map<PortNumber, Lid> lids;
    mad::EventId p_keys_changed;
    std::vector<Listener> listeners;
  };
  struct Qp {
    mad::EventId birth;
    mad::EventId end;  // When it stopped receiving.
  };
  struct LidMove {
    NodeId from;
    mad::EventId set;
  };

  void OnStatement(const mad::Event& event, const StatementWords& words);
  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void OnNodeChange(const mad::Event& event, const mad::StateChanged& change);
  void OnListenerChange(const mad::Event& event, const mad::StateChanged& change);
  Finding OnArrival(const mad::Event& event, const mad::MadReceived& received);
  std::string NoteLid(const mad::Event& event, const mad::MadReceived& received);
  std::string NotePKeys(const mad::Event& event, const mad::MadReceived& received);

  std::vector<mad::EventId> OnSending(const mad::Event& event, const mad::MadSent& sent);
  std::vector<mad::EventId> WhyNoPath(const mad::Mad& query) const;
  std::vector<mad::EventId> WhyLost(const mad::Event& event, const mad::MadLost& lost,
                                    const mad::Mad* mad) const;
  std::vector<mad::EventId> WhyLost(const mad::Event& event, const mad::DataLost& lost) const;
  mad::EventId PKeyChangeBehind(NodeId id) const;
  const Node& node(NodeId id) const;

  absl::flat_hash_map<std::string, NodeId> nodes_by_name_;
  absl::flat_hash_map<NodeId, Node> nodes_;
  std::map<NodeId, Sm> sms_;
  absl::flat_hash_map<Guid, NodeId> nodes_by_guid_;  // Of nodes and of ports.
  absl::flat_hash_map<Lid, NodeId> lid_holders_;     // The last that was given each.
  std::map<Lid, LidMove> moved_lids_;                // Until its old holder has it again.
  absl::flat_hash_map<std::pair<NodeId, uint64_t>, Qp> qps_;
  // Each block of each P_Key table as text, by node, end port and modifier.
  absl::flat_hash_map<std::tuple<NodeId, PortNumber, uint32_t>, std::string> p_key_blocks_;
  mad::EventId last_p_key_change_;
  std::optional<uint64_t> service_of_statement_;
  // Of the last request to arrive. A CM and an SA refuse one in the step in which it comes.
  ServiceId last_requested_service_;
  mad::Mad last_path_query_;
  std::map<mad::EventId, Lid> destinations_;  // Of the latest LID-routed MADs.
};

}  // namespace weft::traces
