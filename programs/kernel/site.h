// What the server needs of the simulation that it serves.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "cm/endpoint.h"
#include "fabric/fabric.h"
#include "hca_model/host.h"
#include "mad/support/handle.h"

namespace weft::programs {

class Site {
 public:
  // Is given the exit status of `weft console`, and its message.
  using LineDone = std::function<void(int status, absl::string_view message)>;

  virtual ~Site() = default;

  virtual fabric::Fabric& fabric() = 0;
  virtual const fabric::NodeNames& names() const = 0;
  // Null while the node is off. From this call on, the server is told before the node loses power.
  virtual hca_model::Host* host(NodeId node) = 0;
  // Null while the node runs no CM of ours. From this call on, the server is told before it goes.
  virtual cm::Host* cm(NodeId node) = 0;

  // Turns the node's CM off while the Handle lives, so that a program can register its class. Fails
  // if that CM is in use. The Handle must be released before the node loses power.
  virtual absl::StatusOr<Handle> BorrowCmClass(NodeId node) = 0;

  // Tells the user of something that the machine lacks, and that a program has needed.
  virtual void ReportLack(absl::string_view what) = 0;

  // Queues a scenario line. Releasing the Handle, which `done` may do, withdraws it.
  virtual Handle SubmitLine(std::string line, LineDone done) = 0;
};

}  // namespace weft::programs
