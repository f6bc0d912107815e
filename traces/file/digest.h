// A run's fingerprint: two runs have the same digest if they recorded the same events.
#pragma once

#include <memory>
#include <string>

#include "mad/events.h"

namespace weft::traces {

// Hashes every member of every event, except the line numbers of statements, in an encoding of our
// own, which does not depend on the machine, the compiler or Protobuf. It is no defence against a
// forger.
class Digest final : public mad::EventSink {
 public:
  Digest();
  ~Digest() override;

  void OnEvent(const mad::Event& event) override;

  // 16 hex digits for the events so far. More events may follow.
  std::string hex() const;

 private:
  class Hasher;
  std::unique_ptr<Hasher> hasher_;
};

}  // namespace weft::traces
