#include "traces/file/digest.h"

#include <endian.h>
#include <xxhash.h>

#include <array>
#include <cstring>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "mad/support/check.h"

namespace weft::traces {

// The encoding: a number is eight bytes, little-endian; text follows its length; an optional
// follows a flag; a struct is its members in order. Structs are taken apart by structured bindings,
// so that a member that is added to an event does not compile until it is hashed.
class Digest::Hasher {
 public:
  Hasher() {
    WEFT_CHECK(state_ != nullptr, "there is memory for a hash");
    XXH3_64bits_reset(state_.get());
  }

  void Add(const mad::Event& event) {
    const auto& [id, cause, time, node, body, condition] = event;
    AddAll(id, cause, condition, time.time_since_epoch(), node, body.index());
    std::visit([this](const auto& alternative) { Add(alternative); }, body);
  }

  uint64_t Sum() {
    Drain();
    return XXH3_64bits_digest(state_.get());
  }

 private:
  template <typename... Values>
  void AddAll(const Values&... values) {
    (Add(values), ...);
  }

  template <typename Number, typename = std::enable_if_t<std::is_scalar_v<Number>>>
  void Add(Number number) {
    const uint64_t bytes = htole64(static_cast<uint64_t>(number));
    Append(&bytes, sizeof bytes);
  }

  template <typename Tag, typename Integer, Radix Base>
  void Add(StrongInt<Tag, Integer, Base> number) {
    Add(number.value());
  }

  template <typename Value>
  void Add(const std::optional<Value>& value) {
    Add(value.has_value());
    if (value.has_value()) Add(*value);
  }

  void Add(Duration duration) { Add(duration.count()); }
  void Add(const mad::Mad& mad) { Append(mad.bytes.data(), mad.bytes.size()); }

  void Add(absl::string_view text) {
    Add(text.size());
    if (!text.empty()) Append(text.data(), text.size());
  }

  void Add(const mad::Grh& grh) {
    const auto& [gid, gid_index, hop_limit, traffic_class, flow_label] = grh;
    AddAll(gid.prefix, gid.guid, gid_index, hop_limit, traffic_class, flow_label);
  }

  void Add(const mad::Address& address) {
    const auto& [lid, qpn, q_key, sl, p_key_index, path_bits, grh] = address;
    AddAll(lid, qpn, q_key, sl, p_key_index, path_bits, grh);
  }

  void Add(const mad::MadSent& event) {
    const auto& [mad, to, port, source_lid, p_key, destination] = event;
    AddAll(mad, to, port, source_lid, p_key, destination);
  }

  void Add(const mad::MadReceived& event) {
    const auto& [mad, from, port, destination_lid, p_key, sent] = event;
    AddAll(mad, from, port, destination_lid, p_key, sent);
  }

  void Add(const mad::MadLost& event) {
    const auto& [sent, reason] = event;
    AddAll(sent, reason);
  }

  void Add(const mad::MadFaulted& event) {
    const auto& [sent, kind, delay] = event;
    AddAll(sent, kind, delay);
  }

  void Add(const mad::StateChanged& event) {
    const auto& [subject, number, from, to, trigger] = event;
    AddAll(subject, number, from, to, trigger);
  }

  void Add(const mad::Raised& event) {
    const auto& [subject, number, kind, code] = event;
    AddAll(subject, number, kind, code);
  }

  void Add(const mad::Named& event) {
    const auto& [subject, number, name] = event;
    AddAll(subject, number, name);
  }

  void Add(const mad::StaleConnection& event) {
    const auto& [identifier, message, guid, comm_id, qpn, old_id, old_state, left] = event;
    AddAll(identifier, message, guid, comm_id, qpn, old_id, old_state, left);
  }

  void Add(const mad::TimerFired& event) {
    const auto& [name] = event;
    Add(name);
  }

  void Add(const mad::Logged& event) {
    const auto& [severity, component, text] = event;
    AddAll(severity, component, text);
  }

  void Add(const mad::StatementRun& event) {
    // The line's number is left out, so that comments and blank lines do not change the digest.
    const auto& [line, text] = event;
    Add(text);
  }

  void Add(const mad::DataPackets& packets) {
    const auto& [kind, source_qpn, destination_qpn, destination_lid, psn, length] = packets;
    AddAll(kind, source_qpn, destination_qpn, destination_lid, psn, length);
  }

  void Add(const mad::DataLost& event) {
    const auto& [packets, reason] = event;
    AddAll(packets, reason);
  }

  void Add(const mad::DataDelayed& event) {
    const auto& [packets, delay] = event;
    AddAll(packets, delay);
  }

  void Add(const mad::Waiting& event) {
    const auto& [subject, number, outcome, left, attempts, missed, limit, next_attempt] = event;
    AddAll(subject, number, outcome, left, attempts, missed, limit, next_attempt);
  }

  void Append(const void* bytes, size_t size) {
    if (size <= buffer_.size() - buffered_) {
      std::memcpy(buffer_.data() + buffered_, bytes, size);
      buffered_ += size;
      return;
    }
    Drain();
    XXH3_64bits_update(state_.get(), bytes, size);
  }

  void Drain() {
    XXH3_64bits_update(state_.get(), buffer_.data(), buffered_);
    buffered_ = 0;
  }

  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
  std::array<uint8_t, 8192> buffer_{};  // A call into xxHash for each number would cost more.
  size_t buffered_ = 0;
};

Digest::Digest() : hasher_(std::make_unique<Hasher>()) {}

Digest::~Digest() = default;

void Digest::OnEvent(const mad::Event& event) { hasher_->Add(event); }

std::string Digest::hex() const { return absl::StrFormat("%016x", hasher_->Sum()); }

}  // namespace weft::traces
