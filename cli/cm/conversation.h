// The application of `weft cm`, on one connection: it shakes hands, trades messages and parts.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cm/endpoint.h"
#include "mad/env.h"

namespace weft::cli {

struct Agenda {
  // As many are sent as received, which is what ucmatose does.
  uint32_t messages = 0;
  uint32_t message_bytes = 100;
  std::string text = "weft";  // Starts each message; zeros follow.
  std::string private_data;
  bool disconnects = false;  // After the messages. Otherwise it waits for the peer to.
};

struct Minutes {
  bool established = false;
  CommId local_comm_id;
  CommId remote_comm_id;
  Qpn local_qpn;
  Qpn remote_qpn;
  Guid remote_ca_guid;
  std::string private_data;   // The peer's, without rdma_cm's header or trailing zeros.
  std::string first_message;  // Without trailing zeros.
  uint32_t sent = 0;
  uint32_t received = 0;
  uint64_t received_bytes = 0;
  std::string disconnected_by;  // "local", "peer" or nobody.
  std::string failure;          // Empty if all went by the Agenda.
};

// Logs each step on its Env.
class Conversation final : public cm::Endpoint::Observer {
 public:
  // `env` and `agenda` must outlive it.
  Conversation(mad::Env& env, const Agenda& agenda) : env_(env), agenda_(agenda) {}

  // `host` must outlive it.
  absl::Status Connect(cm::Host& host, const cm::ConnectOptions& options);
  // Takes the request of a kConnectRequest.
  void Accept(cm::Event& event);
  // Tells the peer, and waits for no answer.
  void Interrupt();

  bool over() const { return over_; }
  const Minutes& minutes() const { return minutes_; }

 private:
  void OnEvent(cm::Endpoint& endpoint, cm::Event& event) override;
  void OnResponse(const cm::Event& event);
  void OnDisconnected(const cm::Event& event);
  void OnCompletion(const mad::Completion& completion);

  absl::Status PostReceives();
  absl::Status PostSends();
  void DisconnectIfDue();
  bool all_traded() const;
  void EndIfFailed(absl::string_view action, const absl::Status& status);
  void End(const std::string& failure);
  void Say(std::string text) { env_.Log(mad::Severity::kInfo, "cm", std::move(text)); }

  mad::Env& env_;
  const Agenda& agenda_;
  std::unique_ptr<cm::Endpoint> endpoint_;
  Minutes minutes_;
  bool over_ = false;
  mad::Timer last_completions_;
};

}  // namespace weft::cli
