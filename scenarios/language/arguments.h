// A statement's words and options, read as typed values.
//
// A mistake does not stop the reading: the accessor returns a harmless value, and Finish reports
// the mistake that explains the most. So a verb asks for all that it takes, with no error paths.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mad/match.h"
#include "mad/support/time.h"
#include "scenarios/language/scope.h"

namespace weft::scenarios {

namespace proto {
class Statement;
class Value;
}  // namespace proto

class Arguments;

// NODE or NODE:PORT.
struct Place {
  bool Includes(fabric::PortRef ref) const {
    return ref.node == node && ref.port == port.value_or(ref.port);
  }

  NodeId node;
  std::optional<PortNumber> port;
};

// One word or option value. Where it is absent, each accessor returns its fallback.
class Argument {
 public:
  explicit operator bool() const { return value_ != nullptr; }
  // Whether it is that keyword, in either case and not in quotes.
  bool Is(absl::string_view keyword) const;

  std::string Text() const;
  uint64_t Number(unsigned bits, uint64_t fallback = 0) const;
  uint64_t NumberBetween(uint64_t low, uint64_t high, uint64_t fallback) const;
  bool Flag(bool fallback = false) const { return Number(1, fallback ? 1 : 0) != 0; }
  Duration Time(Duration fallback = {}) const;
  std::vector<uint8_t> Bytes() const;
  // An index into `choices`.
  size_t Choice(absl::Span<const absl::string_view> choices, size_t fallback = 0) const;
  mad::FieldValue Field(const mad::FieldSpec& field) const;

  NodeId Node() const;
  Place AnyPlace() const;
  // Where software can run: a port, if one is given, is an adapter's or a switch's port 0.
  Place EndPlace() const;
  // NODE:PORT, with a cable in it.
  fabric::PortRef CabledPort() const;

  // For `expect`, which may name an ID that is gone.
  IdSelector AnyId() const;
  IdSelector LiveId() const;

 private:
  friend class Arguments;
  Argument(Arguments& owner, std::string label, const proto::Value* value)
      : owner_(owner), label_(std::move(label)), value_(value) {}

  // Nothing if this is no $reference, or a wrong one.
  std::optional<mad::FieldValue> Referenced() const;
  bool is_reference() const;

  Arguments& owner_;
  std::string label_;  // "service=", or "a node".
  const proto::Value* value_;
};

class Arguments {
 public:
  // The first `verb_words` words are the verb.
  Arguments(const proto::Statement& statement, int verb_words, Scope& scope);

  Scope& scope() const { return scope_; }
  int line() const;
  // The rest of the statement without the options asked for so far: "REP from=host2".
  std::string UnreadText() const;

  // The next word. `what` completes "VERB needs ...".
  Argument Word(const char* what);
  // Passes over the next word if it is that keyword.
  bool SkipWord(absl::string_view keyword);
  // `key` must outlive this.
  Argument Option(absl::string_view key);
  Argument Required(absl::string_view key);
  // Where the file is that the option names, if it is there.
  std::optional<std::string> Path(absl::string_view key);

  // Reads all options not asked for so far whose keys start with `prefix` as fields of `type`.
  // With no prefix, call it last.
  std::vector<mad::FieldValue> Fields(const mad::MadType& type, absl::string_view prefix = "");

  void Fail(absl::string_view cause);
  template <typename T>
  T ValueOr(absl::StatusOr<T> result, T fallback) {
    if (result.ok()) return *std::move(result);
    Fail(result.status().message());
    return fallback;
  }
  // Stands in for a name that is wrong.
  IdName* placeholder_id() { return &placeholder_id_; }

  // INVALID_ARGUMENT for the first mistake, or for a word or option that nothing asked for.
  // NOT_FOUND, in a run only, for a reference to an ID that does not exist yet.
  absl::Status Finish() const;

 private:
  friend class Argument;

  std::vector<std::string> KeysAsked() const;  // Each once.

  const proto::Statement& statement_;
  Scope& scope_;
  std::string verb_;
  int next_word_;
  std::vector<bool> option_read_;
  absl::InlinedVector<absl::string_view, 24> keys_asked_;
  std::string mistake_;
  std::string missing_key_;  // Ranks below an unknown key, which is often the same one misspelt.
  absl::Status missing_id_;
  IdName placeholder_id_;
};

}  // namespace weft::scenarios
