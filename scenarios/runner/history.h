// The part of a run's past that expectations can ask about.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "mad/wire/catalog.h"
#include "scenarios/runner/log_counts.h"

namespace weft::scenarios {

struct Application;

// What a scenario's expectations look for. History keeps little else, so that an idle day of sweeps
// takes no memory.
struct Interests {
  // MADs that are needed only while these lines run.
  struct Passing {
    mad::MadType type;
    uint32_t first_line = 0;
    uint32_t last_line = 0;
  };

  // The IDs of an optional `expect late data`, as it names them. No sender is any.
  struct LateData {
    std::string receiver;
    std::optional<std::string> sender;
  };

  std::vector<mad::MadType> mads;
  std::vector<LateData> late_data;
  std::vector<Passing> passing;  // In the order of both lines.
  bool logs = false;
  std::vector<std::string> log_texts;  // What lines look for in the log.
  uint32_t last_mark = 0;              // Its line.
  // Whether all lines are known. At a console they are not, and any may ask about the past.
  bool are_complete = false;
};

class History final : public mad::EventSink {
 public:
  struct Entry {
    explicit Entry(const mad::Event& kept) : event(kept) {}

    mad::Event event;                    // A MadSent, Raised, StaleConnection or log line.
    Application* application = nullptr;  // Whom a Raised is for.
    Application* request = nullptr;      // The ID that a CONNECT_REQUEST brings.
    std::vector<uint8_t> private_data;   // Of a Raised, without its trailing zeros.
  };

  // Asks for the entries that have `key`. Queries of one form share an index, so they must have the
  // same `key_of`, whose answer for an entry may never change.
  struct Query {
    std::string form;
    std::function<std::optional<std::string>(const Entry&)> key_of;
    std::string key;
  };

  explicit History(Interests interests);

  void OnEvent(const mad::Event& event) override;

  // Whether it would keep the sending of `mad` now.
  bool Keeps(const mad::Mad& mad) const;

  // From now on, also keeps what `more` asks for, whatever line runs.
  void Widen(const Interests& more);

  // Says whom the Raised event that was just recorded is for, and what it brings.
  void Attribute(Application& application, Application* request, mad::ByteSpan private_data);

  // No line is left to ask about what happens from now on.
  void Close() { closed_ = true; }

  const std::deque<Entry>& entries() const { return entries_; }
  // It reads only the entries that are new since the last query of that form.
  size_t Count(const Query& query);
  size_t CountLogLines(const std::string& containing, std::optional<NodeId> on);

  // `expect` takes the first match from here on.
  size_t cursor = 0;
  // `expect no` looks from here on: the end of the history when an expect or sleep last returned.
  size_t last_return() const { return last_return_; }
  void NoteReturn();

  // Whether a MAD of that type was sent and not kept, because no line had asked for it yet.
  enum class Since : uint8_t { kStart, kLastReturn };
  bool HasMissed(const mad::MadType& type, Since since) const;

 private:
  struct Index {
    size_t entries_read = 0;
    absl::flat_hash_map<std::string, size_t> counts;  // By key.
  };

  bool Keeps(const mad::Event& event) const;
  void DropRepeatedInterests();

  Interests interests_;
  uint32_t line_ = 0;         // The one that runs.
  size_t first_passing_ = 0;  // The first whose last line is not over.
  std::deque<Entry> entries_;
  absl::flat_hash_map<std::string, Index> indexes_;  // By form.
  size_t keys_indexed_ = 0;
  LogCounts log_counts_;
  size_t entries_in_log_counts_ = 0;
  size_t last_return_ = 0;
  // One MAD of each kind that was not kept, and whether one was since the last return.
  struct Missed {
    mad::Mad example;
    bool is_recent = true;
  };
  std::map<std::tuple<mad::MgmtClass, mad::Method, mad::AttributeId>, Missed> missed_;
  bool closed_ = false;
};

}  // namespace weft::scenarios
