// What the lines so far have made of an ID. It decides which events the ID can get at all.
#pragma once

#include <cstdint>

#include "cm/endpoint.h"

namespace weft::scenarios {

enum class IdRole : uint8_t {
  kListener,
  kActive,    // It has connected.
  kPassive,   // A listener was given it.
  kResolver,  // It has asked for a UD service.
};

// An ID that is used again may have had several.
class IdRoles {
 public:
  bool Has(IdRole role) const { return (bits_ & BitOf(role)) != 0; }
  void Add(IdRole role) { bits_ |= BitOf(role); }
  void Add(IdRoles more) { bits_ |= more.bits_; }

  bool CanGet(cm::EventKind kind) const {
    const bool is_connection = Has(IdRole::kActive) || Has(IdRole::kPassive);
    switch (kind) {
      case cm::EventKind::kDeviceRemoval:
        return true;
      case cm::EventKind::kConnectRequest:
        return Has(IdRole::kListener);
      case cm::EventKind::kConnectResponse:
        return Has(IdRole::kActive);
      case cm::EventKind::kEstablished:
      case cm::EventKind::kUnreachable:
      case cm::EventKind::kPathError:
        return is_connection || Has(IdRole::kResolver);
      default:
        return is_connection;
    }
  }

 private:
  static unsigned BitOf(IdRole role) { return 1U << static_cast<unsigned>(role); }

  unsigned bits_ = 0;
};

}  // namespace weft::scenarios
