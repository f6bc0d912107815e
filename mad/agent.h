// Transactions over a Transport: TIDs, retries, and RMPP in both directions.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/address.h"
#include "mad/env.h"
#include "mad/support/handle.h"
#include "mad/transport.h"
#include "mad/wire/mad.h"

namespace weft::mad {

// A MAD, or a whole RMPP transfer.
struct Message {
  Mad mad;  // Of a transfer, its first segment.
  Address from;
  std::vector<uint8_t> rmpp_data;  // Of a transfer, all that follows the class's headers.
};

struct RetryPolicy {
  Duration timeout = std::chrono::milliseconds(200);  // For each transmission.
  int retries = 3;
};

// A callback may make calls, release any Handle and destroy the Agent. Handles may outlive it.
// Destroying the Agent ends everything outstanding, with no callback and no MAD.
class Agent {
 public:
  using RequestHandler = absl::AnyInvocable<void(const Message& request)>;
  // DEADLINE_EXCEEDED after the last retry, ABORTED for a broken transfer, or the Transport's
  // error. A response with a bad MAD status is a response.
  using ResponseHandler = absl::AnyInvocable<void(const absl::StatusOr<Message>& response)>;

  // `on_request` gets the unsolicited MADs of `registration`; it may be null if there are none.
  static absl::StatusOr<std::unique_ptr<Agent>> Create(Env& env, Transport& transport,
                                                       const Registration& registration,
                                                       RequestHandler on_request);
  virtual ~Agent() = default;

  // Sends `request` under a new TID, and again under the same one after each timeout. `done` runs
  // once, never inside this call, and not at all if the Handle is released first.
  virtual Handle Call(const Mad& request, const Address& to, const RetryPolicy& policy,
                      ResponseHandler done) = 0;

  // Transmits once and waits for nothing: a response, or a request that has none.
  virtual absl::Status Send(const Mad& mad, const Address& to) = 0;

  // Sends a response of any size by RMPP: the headers of `response`, then `data`. While that is
  // going on, the same `response` to the same address, which is what a repeated request leads to,
  // sends its first segment again; another with that TID takes its place. RESOURCE_EXHAUSTED if
  // too many transfers are under way.
  virtual absl::Status SendRmpp(const Mad& response, std::vector<uint8_t> data,
                                const Address& to) = 0;

  // Calls and transfers that have not ended.
  virtual size_t outstanding() const = 0;
};

}  // namespace weft::mad
