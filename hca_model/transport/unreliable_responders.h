// The responders of UC and UD QPs. They never answer, and drop what they cannot take.
#pragma once

#include <cstdint>

#include "hca_model/transport/responder.h"

namespace weft::hca_model {

// A message that lacks a packet is dropped whole, and its receive goes to the next.
class UcResponder final : public Responder {
 public:
  using Responder::Responder;

  void OnRequest(const fabric::Burst& request) override;

 private:
  Psn expected_;
  uint32_t bytes_taken_ = 0;  // Of a message that has begun and not ended.
  bool established_ = false;
};

class UdResponder final : public Responder {
 public:
  using Responder::Responder;

  void OnRequest(const fabric::Burst& request) override;
};

}  // namespace weft::hca_model
