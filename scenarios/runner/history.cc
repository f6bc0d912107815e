#include "scenarios/runner/history.h"

#include <algorithm>
#include <set>
#include <utility>

#include "mad/describe.h"
#include "mad/support/check.h"

namespace weft::scenarios {
namespace {

// CM and SA messages that no line asks for are kept up to here, to show what came instead.
constexpr size_t kHistoryForHints = 10'000;

// The indexes are dropped when they hold more keys than this for each entry.
constexpr size_t kMostKeysPerEntry = 8;

}  // namespace

History::History(Interests interests) : interests_(std::move(interests)) {
  DropRepeatedInterests();
  for (const std::string& text : interests_.log_texts) log_counts_.Watch(text);
}

// Each MAD is held against them all, and many lines name the same type.
void History::DropRepeatedInterests() {
  std::set<std::string> types;
  std::erase_if(interests_.mads,
                [&](const mad::MadType& type) { return !types.insert(type.name()).second; });
  // Of those that begin at one line, the last lasts longest.
  std::set<std::pair<std::string, uint32_t>> starts;
  std::ranges::reverse(interests_.passing);
  std::erase_if(interests_.passing, [&](const Interests::Passing& passing) {
    return !starts.emplace(passing.type.name(), passing.first_line).second;
  });
  std::ranges::reverse(interests_.passing);
}

size_t History::Count(const Query& query) {
  if (keys_indexed_ > kMostKeysPerEntry * entries_.size()) {
    indexes_.clear();
    keys_indexed_ = 0;
  }
  Index& index = indexes_[query.form];
  for (; index.entries_read < entries_.size(); ++index.entries_read) {
    const std::optional<std::string> key = query.key_of(entries_[index.entries_read]);
    if (key && ++index.counts[*key] == 1) ++keys_indexed_;
  }
  const auto found = index.counts.find(query.key);
  return found == index.counts.end() ? 0 : found->second;
}

size_t History::CountLogLines(const std::string& containing, std::optional<NodeId> on) {
  // At a console, no text is known before its line.
  if (log_counts_.Watch(containing)) entries_in_log_counts_ = 0;
  for (; entries_in_log_counts_ < entries_.size(); ++entries_in_log_counts_) {
    const mad::Event& event = entries_[entries_in_log_counts_].event;
    if (const auto line = mad::AsLogLine(event.body)) log_counts_.Add(event.node, line->text);
  }
  return log_counts_.Count(containing, on);
}

void History::OnEvent(const mad::Event& event) {
  if (const auto* statement = std::get_if<mad::StatementRun>(&event.body)) {
    line_ = statement->line;
    const std::vector<Interests::Passing>& passing = interests_.passing;
    while (first_passing_ < passing.size() && passing[first_passing_].last_line < line_) {
      ++first_passing_;
    }
  } else if (!closed_ && Keeps(event)) {
    entries_.emplace_back(event);
  } else if (const auto* sent = std::get_if<mad::MadSent>(&event.body);
             sent != nullptr && !interests_.are_complete) {
    const mad::Mad& mad = sent->mad;
    const std::tuple kind(mad.mgmt_class(), mad.method(), mad.attribute_id());
    const auto known = missed_.find(kind);
    if (known == missed_.end()) {
      missed_.emplace(kind, Missed{mad});
    } else {
      known->second.is_recent = true;
    }
  }
}

void History::NoteReturn() {
  last_return_ = entries_.size();
  for (auto& [kind, missed] : missed_) missed.is_recent = false;
}

bool History::HasMissed(const mad::MadType& type, Since since) const {
  return std::ranges::any_of(missed_, [&](const auto& entry) {
    return (since == Since::kStart || entry.second.is_recent) &&
           type.Includes(entry.second.example);
  });
}

void History::Widen(const Interests& more) {
  interests_.mads.insert(interests_.mads.end(), more.mads.begin(), more.mads.end());
  for (const Interests::Passing& passing : more.passing) interests_.mads.push_back(passing.type);
  DropRepeatedInterests();
}

void History::Attribute(Application& application, Application* request,
                        mad::ByteSpan private_data) {
  if (closed_) return;
  WEFT_CHECK(!entries_.empty() && std::holds_alternative<mad::Raised>(entries_.back().event.body),
             "an event is recorded just before it is delivered");
  entries_.back().application = &application;
  entries_.back().request = request;
  const mad::ByteSpan used = mad::WithoutPadding(private_data);
  entries_.back().private_data.assign(used.begin(), used.end());
}

bool History::Keeps(const mad::Mad& mad) const {
  if (closed_) return false;
  if (!mad.is_smp() && entries_.size() < kHistoryForHints) return true;
  const std::vector<Interests::Passing>& passing = interests_.passing;
  for (size_t i = first_passing_; i < passing.size() && passing[i].first_line <= line_; ++i) {
    if (passing[i].type.Includes(mad)) return true;
  }
  return std::ranges::any_of(interests_.mads,
                             [&](const mad::MadType& type) { return type.Includes(mad); });
}

bool History::Keeps(const mad::Event& event) const {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) return Keeps(sent->mad);
  if ((interests_.logs || !interests_.are_complete) && mad::AsLogLine(event.body)) return true;
  return std::holds_alternative<mad::Raised>(event.body) ||
         std::holds_alternative<mad::StaleConnection>(event.body);
}

}  // namespace weft::scenarios
