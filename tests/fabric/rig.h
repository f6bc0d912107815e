// A small fabric, driven by bare MADs, with a record of all that happens on it:
//
//   host0 (LID 1) --1 [left (LID 10)] 3--3 [right (LID 11)] 1-- host1 (LID 2)
//   host2 (LID 3) --2/
//
// Each switch has a free port 4, and each host a free port 2.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fabric/fabric.h"
#include "mad/wire/mad.h"
#include "mad/wire/smp_attributes.h"
#include "sim/event_queue.h"
#include "tests/support/status.h"

namespace weft::test {

inline constexpr NodeId kHost0{0}, kHost1{1}, kHost2{2}, kLeft{3}, kRight{4};
inline constexpr Lid kHost0Lid{1}, kHost1Lid{2}, kHost2Lid{3}, kLeftLid{10}, kRightLid{11};

using Path = std::vector<uint8_t>;

inline fabric::Topology TwoSwitches() {
  fabric::Topology topology;
  for (const Lid lid : {kHost0Lid, kHost1Lid, kHost2Lid, kLeftLid, kRightLid}) {
    const bool is_switch = lid >= kLeftLid;
    fabric::NodeSpec node{.type = is_switch ? mad::NodeType::kSwitch : mad::NodeType::kCa,
                          .guid = Guid(lid.value() * 0x100UL),
                          .description = "node " + std::to_string(lid.value()),
                          .ports = std::vector<fabric::PortSpec>(is_switch ? 5 : 3)};
    const PortNumber end = is_switch ? 0 : 1;
    node.ports[end] = {.guid = Guid(node.guid.value() + end), .lid = lid};
    topology.Add(std::move(node));
  }
  topology.Connect({kHost0, 1}, {kLeft, 1});
  topology.Connect({kHost2, 1}, {kLeft, 2});
  topology.Connect({kLeft, 3}, {kRight, 3});
  topology.Connect({kHost1, 1}, {kRight, 1});
  return topology;
}

template <typename Attribute>
mad::Mad GetSmp(const Path& path, uint32_t modifier = 0) {
  return mad::MakeDirectedSmp(mad::Method::kGet, Attribute::kId, modifier, path);
}

template <typename Attribute>
mad::Mad SetSmp(const Path& path, uint32_t modifier, const Attribute& value) {
  return mad::MakeDirectedSmp(mad::Method::kSet, Attribute::kId, modifier, path).set_payload(value);
}

// Goes to QP1, and nothing answers it.
inline mad::Mad Datagram(uint32_t modifier = 0) {
  return mad::MakeMad(mad::MgmtClass::kCm, mad::Method::kSend, 0x10, modifier);
}

// Paths start at host0.
class Rig : public mad::EventSink {
 public:
  explicit Rig(uint64_t seed = 1) : fabric(queue, TwoSwitches(), seed) { fabric.AddSink(*this); }

  void OnEvent(const mad::Event& event) override { events.push_back(event); }

  void Advance(Duration time = std::chrono::milliseconds(1)) { queue.RunUntil(queue.now() + time); }

  // The events of one kind, at `node` if one is given.
  template <typename Body>
  std::vector<Body> All(std::optional<NodeId> node = std::nullopt) const {
    std::vector<Body> found;
    for (const mad::Event& event : events) {
      const Body* body = std::get_if<Body>(&event.body);
      if (body != nullptr && node.value_or(event.node) == event.node) found.push_back(*body);
    }
    return found;
  }

  std::vector<std::string> Losses() const {
    std::vector<std::string> reasons;
    for (const mad::MadLost& lost : All<mad::MadLost>()) reasons.emplace_back(lost.reason);
    return reasons;
  }

  // Forgets earlier events, sends from host0 and waits. The result is the response, if one came.
  std::optional<mad::Mad> Ask(const mad::Mad& request,
                              const mad::Address& to = mad::kDirectedAddress) {
    events.clear();
    EXPECT_OK(fabric.Transmit({kHost0, 1}, request, to));
    Advance();
    for (const mad::MadReceived& received : All<mad::MadReceived>(kHost0)) {
      if (received.mad.is_response()) return received.mad;
    }
    return std::nullopt;
  }

  // The response's status, or -1 if none came.
  int StatusOf(const mad::Mad& request, const mad::Address& to = mad::kDirectedAddress) {
    const std::optional<mad::Mad> response = Ask(request, to);
    return response ? response->status() : -1;
  }

  template <typename Attribute>
  Attribute Get(const Path& path, uint32_t modifier = 0) {
    const std::optional<mad::Mad> response = Ask(GetSmp<Attribute>(path, modifier));
    EXPECT_TRUE(response && response->status() == 0) << "attribute " << Attribute::kId;
    return response.value_or(mad::Mad()).payload<Attribute>();
  }

  // A port's PortInfo, as a Set that changes nothing.
  mad::PortInfo Unchanged(const Path& path, PortNumber port) {
    return Get<mad::PortInfo>(path, port)
        .Set(mad::kPortInfo.port_state, mad::PortState::kNoChange)
        .Set(mad::kPortInfo.port_physical_state, mad::PhysicalState::kNoChange);
  }

  // Reads, changes and writes one field. The result is the status.
  template <typename T>
  int SetPort(const Path& path, PortNumber port, const mad::Field<mad::PortInfo, T>& field,
              typename mad::Field<mad::PortInfo, T>::Value value) {
    return StatusOf(SetSmp(path, port, Unchanged(path, port).Set(field, value)));
  }

  void SetRoute(const Path& path, Lid lid, PortNumber port) {
    auto block = Get<mad::LinearForwardingTable>(path);
    block.bytes[lid.value()] = port;
    EXPECT_EQ(StatusOf(SetSmp(path, 0, block)), 0);
  }

  void SetTop(const Path& path, Lid top) {
    const auto info = mad::SwitchInfo().Set(mad::kSwitchInfo.linear_fdb_top, top);
    EXPECT_EQ(StatusOf(SetSmp(path, 0, info)), 0);
  }

  void WriteRoutes() {
    for (const auto& [lid, left, right] :
         std::initializer_list<std::tuple<Lid, uint8_t, uint8_t>>{{kHost0Lid, 1, 3},
                                                                  {kHost1Lid, 3, 1},
                                                                  {kHost2Lid, 2, 3},
                                                                  {kLeftLid, 0, 3},
                                                                  {kRightLid, 3, 0}}) {
      SetRoute({1}, lid, left);
      SetRoute({1, 3}, lid, right);
    }
    SetTop({1}, Lid(63));
    SetTop({1, 3}, Lid(63));
  }

  // Every cabled port.
  void MovePortsTo(mad::PortState state) {
    for (const auto& [path, port] :
         std::initializer_list<std::pair<Path, PortNumber>>{{{}, 1},
                                                            {{1}, 1},
                                                            {{1}, 2},
                                                            {{1}, 3},
                                                            {{1, 2}, 1},
                                                            {{1, 3}, 1},
                                                            {{1, 3}, 3},
                                                            {{1, 3, 1}, 1}}) {
      EXPECT_EQ(SetPort(path, port, mad::kPortInfo.port_state, state), 0);
    }
  }

  // What an SM would do, but for telling the ports its LID.
  void BringUp() {
    WriteRoutes();
    MovePortsTo(mad::PortState::kArmed);
    MovePortsTo(mad::PortState::kActive);
    events.clear();
  }

  std::vector<mad::Event> events;
  sim::EventQueue queue;
  fabric::Fabric fabric;
};

}  // namespace weft::test
