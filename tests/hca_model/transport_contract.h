// The rules of mad/transport.h as tests that know no backend. To run them on one, link
// transport_contract.cc, implement Backend, and write
//
//   INSTANTIATE_TEST_SUITE_P(Name, TransportContract, ::testing::Values(&MakeBackend));
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <vector>

#include "mad/transport.h"

namespace weft::test {

// Two Active ports that reach each other by LID, with no agent and no SM on either.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual mad::Transport& near() = 0;
  virtual mad::Transport& far() = 0;
  // Lets that much time pass, and runs the callbacks that come due.
  virtual void Wait(Duration time) = 0;
};

// Keeps what a Channel receives.
struct Inbox : mad::Receiver {
  void OnMad(const mad::Mad& mad, const mad::Address& from) override {
    mads.push_back(mad);
    last_sender = from;
    if (after_each) after_each();
  }
  void OnTimeout(Tid tid) override {
    timeouts.push_back(tid);
    if (after_each) after_each();
  }

  std::vector<mad::Mad> mads;
  mad::Address last_sender;
  std::vector<Tid> timeouts;
  std::function<void()> after_each;
};

// Each test starts with an SA client on the near port, and a server of Get on the far one.
class TransportContract : public ::testing::TestWithParam<std::unique_ptr<Backend> (*)()> {
 protected:
  void SetUp() override;

  // From the client to the server.
  absl::Status Send(const mad::Mad& mad, Duration timeout);
  // Answers the last request, and waits for the response to arrive.
  void Reply(const mad::Mad& response);

  std::unique_ptr<Backend> backend_ = GetParam()();
  Inbox client_inbox_;
  Inbox server_inbox_;
  std::unique_ptr<mad::Channel> client_;
  std::unique_ptr<mad::Channel> server_;
};

}  // namespace weft::test
